// Sends labels, and says what became of them.

import { postLabel } from "./api.js";
import { html, patch } from "./dom.js";
import { badge } from "./figures.js";
import { count } from "./format.js";
import { kindOf, labelName } from "./kinds.js";

const TOAST_MS = 12000;
/** @type {Record<string, string>} */
const OUTCOMES = {
  learned: "learned",
  corrected: "corrected",
  withdrawn: "withdrawn",
  pending: "to be learned once decided",
  duplicate: "already so",
  conflict: "labelled otherwise",
  expired: "too old to learn from",
  unknown: "without readings",
  refused: "refused",
};

const toast = document.body.appendChild(html("div.toast", { role: "status" }));
let toastTimer = 0;

/** The gateway's time, which this device's own clock may be far from. */
export const gatewayClock = { offset: 0, now: () => performance.now() / 1000 + gatewayClock.offset };

/** @param {Task} task @param {Label} label */
export async function sendLabel(task, label) {
  const receipt = await postLabel(task.name, label);
  const records = receipt.records ?? {};
  const counts = Object.entries(records).map(([outcome, it]) => `${count(it)} ${OUTCOMES[outcome]}`);
  const isKept = ["learned", "corrected", "withdrawn", "pending", "duplicate"].includes(receipt.outcome ?? "");
  const subject =
    label.action === "withdraw" || label.class === undefined ? "Withdrawal" : labelName(task, label.class);
  const again = (/** @type {string} */ text, /** @type {Label["action"]} */ action) =>
    html("button", { onclick: () => sendLabel(task, { ...label, action }) }, text);
  // Taking it back would take back an equal label that was there before, too.
  const canUndo = !label.action && (records.learned || records.pending) && !records.duplicate;
  const dismiss = () => patch(toast, []);
  patch(toast, [
    html(
      "p",
      {},
      badge(isKept ? "good" : "bad", subject),
      ` ${receipt.error ?? counts.join(", ")}.`,
      receipt.note && html("span.note.below", {}, `${receipt.note}.`),
    ),
    records.conflict > 0 && label.action !== "withdraw" && again("Replace", "correct"),
    Boolean(canUndo) && again("Undo", "withdraw"),
    html("button", { onclick: dismiss, "aria-label": "Dismiss" }, "×"),
  ]);
  clearTimeout(toastTimer);
  if (isKept) toastTimer = window.setTimeout(() => toast.matches(":hover, :focus-within") || dismiss(), TOAST_MS);
  dispatchEvent(new Event("labelled"));
}

/** A button for each class. @param {Task} task @param {string} title @param {(name: string) => unknown} onChoose */
export function classButtons(task, title, onChoose) {
  const buttons = task.classes.map((name) =>
    html("button.class", { onclick: () => onChoose(name) }, labelName(task, name)),
  );
  return html("div.classes", { role: "group", "aria-label": title }, buttons);
}

/** One tap for what is the case now. @param {Task} task @param {string} by @param {LatestDecision | null} last */
export function nowButtons(task, by, last) {
  const period = task.period_s;
  if (period === null && !last) return null;
  const kind = kindOf(task);
  const title =
    period === null
      ? `The last ${kind.keyedNoun}${task.deciders > 1 ? ` of ${by}` : ""} was`
      : kind.nowPrompt(task, by);
  const onChoose = (/** @type {string} */ name) => {
    if (period === null) return sendLabel(task, { by, key: last?.key, class: name });
    // From the start of the present slot, since that is when its record was read.
    const slot = Math.floor(gatewayClock.now() / period);
    return sendLabel(task, { by, from: (slot - 0.5) * period, to: (slot + 0.5) * period, class: name });
  };
  return html("div.now", {}, html("span", {}, title), classButtons(task, title, onChoose));
}
