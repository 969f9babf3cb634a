// Gets Home Assistant and the gateway on one broker, which is how decisions reach it.

import { get } from "./api.js";
import { html, redraw } from "./dom.js";
import { badge } from "./figures.js";
import { actionForm, attempt, causeOf, hasFailed, isBusy, sentence, submitButton } from "./forms.js";
import { edit, setup } from "./settings.js";
import { brokerForm, joinBroker } from "./setup-mqtt.js";

/** Each check sends a message through the broker. */
const PAUSES_MS = { linked: 60000, unlinked: 10000, settling: 500 };
/** Home Assistant takes a moment to subscribe on a broker that is new to it. */
const SETTLING_MS = 15000;

const unchecked = () => ({
  /** @type {{ state: "same" | "none" | "other", url?: string | null } | null} */
  answer: null,
  /** @type {string | null} */
  cause: null,
  dueMs: 0,
  settledAtMs: 0,
});
let link = unchecked();

export function recheckLink(settlingMs = 0) {
  link = { ...unchecked(), settledAtMs: performance.now() + settlingMs };
}

export const isUnlinked = () => link.answer !== null && link.answer.state !== "same";

/** The next step, once the form that had the focus is done with. */
export function focusQuestion() {
  if (!document.activeElement?.closest('form[data-key="save"]'))
    document.getElementById("question")?.focus({ preventScroll: true });
}

function settle() {
  recheckLink(SETTLING_MS);
  focusQuestion();
}

/** @param {string} url */
const join = (url) => joinBroker({ url }).then(settle);

/** The broker that was last joined without being asked to. @type {string | null} */
let triedUrl = null;

export async function followLink() {
  const checked = link;
  if (!setup.settings?.home_assistant?.connected || performance.now() < checked.dueMs) return;
  checked.dueMs = Infinity;
  const answer = await get("setup/home-assistant/broker").catch((error) => void (checked.cause = causeOf(error)));
  const isLinked = answer?.state === "same";
  const isSettling = !isLinked && performance.now() < checked.settledAtMs;
  checked.dueMs = performance.now() + PAUSES_MS[isLinked ? "linked" : isSettling ? "settling" : "unlinked"];
  if (answer && !isSettling) checked.answer = answer;
  // With tasks, agents may rely on the present broker, so leaving it takes a click.
  const isFree = setup.settings?.tasks.length === 0 && setup.settings.broker.embedded;
  const url = checked === link && checked.answer?.state === "other" && checked.answer.url;
  if (isFree && url && url !== triedUrl) attempt("join", () => join((triedUrl = url)));
  redraw();
}

/** @param {Child[]} text */
const line = (...text) => html("p", { "data-key": "link" }, text);

function offerOwn() {
  const offer = () => edit("POST", "home-assistant/broker").then(settle);
  return [
    line(badge("warn", "Home Assistant has no MQTT broker"), ", and needs one to hear the answers."),
    actionForm(
      "offer",
      offer,
      html("div.now", {}, submitButton("offer", "Give it Fogline's broker", "Setting it up…")),
    ),
  ];
}

/** Whether a join has failed, after which the form stays while it is sent again. */
let needsForm = false;

/** @param {string | null | undefined} url */
function joinOther(url) {
  needsForm ||= hasFailed("join");
  const head = line(
    badge("warn", "Home Assistant uses another broker"),
    url && ` at ${url}`,
    ". Fogline must join that to be heard.",
  );
  if (!url || needsForm) return [head, brokerForm("join", url ?? "", "", settle)];
  return [head, actionForm("join", () => join(url), html("div.now", {}, submitButton("join", "Join it", "Joining…")))];
}

export function linkStep() {
  const { answer, cause } = link;
  if (!answer)
    return line(cause && !isBusy("join") ? badge("warn", sentence(cause)) : badge("calm", "Checking its broker…"));
  if (answer.state === "none") return offerOwn();
  if (answer.state === "other") return joinOther(answer.url);
  needsForm = false;
  return line(badge("good", "Home Assistant hears Fogline"), ", so each task will appear there.");
}
