// The live page: it asks the gateway once a second while it is in view, and draws what it is told.

import { get, hasToken, ApiError, setToken, taskPath } from "./api.js";
import { isBrushing } from "./brush.js";
import { redrawDialog } from "./decision.js";
import { html, mount, redraw } from "./dom.js";
import { badge, card, logo, nothing } from "./figures.js";
import { when } from "./format.js";
import { kindOf } from "./kinds.js";
import { gatewayClock } from "./labelling.js";
import { overview, taskLink } from "./overview.js";
import { taskPage, usualSpan } from "./task.js";

const PAUSE_MS = 1000;

const state = {
  /** @type {Status | null} */
  status: null,
  /** @type {View | null} */
  view: null,
  /** Why the last round failed. @type {Error | null} */
  failure: null,
  /** Counts the rounds, so that one which has been overtaken is dropped. */
  round: 0,
  timer: 0,
};

/** The fragment names the task, its room, site or source, and the span. A link may also bring the token. */
function route() {
  const parts = new URLSearchParams(location.hash.slice(1));
  if (parts.has("token")) {
    setToken(parts.get("token"));
    parts.delete("token");
    history.replaceState(null, "", `#${parts}`);
  }
  return { name: parts.get("task"), by: parts.get("by"), span: Number(parts.get("span")) };
}

/** @param {Task} task @param {number} now @param {boolean} mayHold */
async function loadView(task, now, mayHold) {
  const { by, span: wanted } = route();
  const span = wanted || usualSpan(task);
  const [details, series, contributions] = await Promise.all([
    get(taskPath(task.name, "", { by })),
    get(taskPath(task.name, "/history", { by, span_s: span })),
    kindOf(task).hasContributions ? get(taskPath(task.name, "/contributions", { by })) : null,
  ]);
  // Freeze a list while it is hovered or focused, so that its buttons do not move.
  const old = mayHold && state.view?.task.name === task.name && state.view;
  const isAiming =
    document.querySelector(".holds :focus-visible") ||
    (matchMedia("(hover)").matches && document.querySelector(".holds:hover"));
  if (old && isAiming) Object.assign(details, { moments: old.details.moments, hits: old.details.hits });
  return { task, details, series: old && isBrushing() ? old.series : series, contributions, span, now };
}

async function refresh(mayHold = false) {
  const [round, { name }] = [++state.round, route()];
  clearTimeout(state.timer);
  /** @type {Partial<typeof state>} */
  const update = { failure: null };
  try {
    /** @type {Status} */
    const status = (update.status = await get("status"));
    gatewayClock.offset = status.time_s - performance.now() / 1000;
    const task = status.tasks.find((it) => it.name === name);
    update.view = task ? await loadView(task, status.time_s, mayHold) : null;
  } catch (error) {
    update.failure = /** @type {Error} */ (error);
  }
  if (round !== state.round) return;
  Object.assign(state, update);
  redraw();
  if (!document.hidden && !isLocked()) state.timer = window.setTimeout(() => refresh(true), PAUSE_MS);
}

const isLocked = () => state.failure instanceof ApiError && state.failure.status === 401;

/** @param {string | null} token */
function signIn(token) {
  setToken(token);
  Object.assign(state, { status: null, view: null });
  refresh();
}

function signInForm() {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    signIn(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")));
  };
  return html(
    "div.narrow",
    {},
    card(
      { title: "This gateway needs its token" },
      html(
        "form.now",
        { onsubmit },
        html("input", {
          name: "token",
          type: "password",
          required: true,
          autocomplete: "current-password",
          placeholder: "Token",
          "aria-label": "Token",
        }),
        html("button.class", {}, "Sign in"),
      ),
      hasToken() && html("p", { role: "alert" }, badge("bad", "That is not the token.")),
      html(
        "p.note",
        {},
        "It is in the file or variable that the deployment names under [http]. For a phone, ",
        html("code", {}, "fogline-gateway status DEPLOYMENT --link"),
        " prints a QR code. This browser will remember it.",
      ),
    ),
  );
}

/** What keeps the gateway from its work, if anything. @param {Status} status */
function troubleOf({ broker, store_error, clock_behind }) {
  if (store_error) return `The store cannot be written, so no label is saved: ${store_error}.`;
  if (clock_behind) return "The gateway's clock is behind its stored history. Nothing is decided until it is set.";
  return (
    !broker.connected && `There is no connection to the broker at ${broker.url}, so nothing is heard from any device.`
  );
}

function banner() {
  const { status, failure } = state;
  const age = status ? ` What is shown is from ${when(status.time_s)}.` : "";
  const text =
    failure instanceof ApiError
      ? `The gateway says: ${failure.message}.`
      : failure
        ? `The gateway does not answer.${age}`
        : status && troubleOf(status);
  return html("div", { role: "alert", "data-key": "banner" }, text && html("p.banner", {}, text));
}

function masthead() {
  const [{ status, failure }, { name }] = [state, route()];
  const link = (/** @type {string} */ text, /** @type {string | null} */ task) =>
    html("a", { href: task === null ? "#" : taskLink(task), "aria-current": task === name && "page" }, text);
  const ill = status?.devices.filter((it) => it.state === "stale" || it.state === "dead").length;
  const health =
    failure || !status?.broker.connected
      ? badge("bad", "offline")
      : status.broker.ceded_tasks.length > 0
        ? badge("bad", "standing back")
        : ill
          ? badge("warn", `${ill} of ${status.devices.length} devices ill`)
          : badge("good", "all devices well");
  const isShown = status && !isLocked();
  return html(
    "header.masthead",
    {},
    html(
      "div",
      {},
      logo(),
      isShown && [
        html("span.deployment", {}, status.deployment),
        html(
          "nav",
          { "aria-label": "Tasks" },
          link("Overview", null),
          status.tasks.map((it) => link(it.name, it.name)),
        ),
        health,
      ],
      isShown && hasToken() && html("button.plain", { onclick: () => signIn(null) }, "Sign out"),
    ),
  );
}

function page() {
  const [{ status, view, failure }, { name }] = [state, route()];
  if (isLocked()) return signInForm();
  if (!status) return [banner(), !failure && nothing("Loading…")];
  if (name === null) return [banner(), overview(status)];
  const isKnown = status.tasks.some((it) => it.name === name);
  return [
    banner(),
    view?.task.name === name ? taskPage(view) : !failure && nothing(isKnown ? "Loading…" : `There is no task ${name}.`),
  ];
}

mount(() => {
  document.title = [route().name, state.status?.deployment, "Fogline"].filter(Boolean).join(" · ");
  redrawDialog();
  return [masthead(), html("main", {}, page())];
});
addEventListener("hashchange", () => {
  if (route().name !== state.view?.task.name) scrollTo(0, 0);
  redraw();
  refresh();
});
addEventListener("labelled", () => refresh());
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
