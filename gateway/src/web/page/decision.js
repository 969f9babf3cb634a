// The dialog, which shows one decision with the votes behind it, or asks what an interval was.

import { get, pictureUrl, taskPath } from "./api.js";
import { html, patch } from "./dom.js";
import { nothing } from "./figures.js";
import { duration, when } from "./format.js";
import { kindOf } from "./kinds.js";
import { classButtons, sendLabel } from "./labelling.js";
import { describe } from "./timeline.js";

const dialog = /** @type {HTMLDialogElement} */ (
  document.body.appendChild(html("dialog", { "aria-labelledby": "dialog-title" }))
);
dialog.onclick = (/** @type {MouseEvent} */ event) => event.target === dialog && dialog.close();
/** @type {() => Child} */
let content = () => null;

export const redrawDialog = () => dialog.open && patch(dialog, content());

/** @param {string} title @param {() => Child} body */
function openDialog(title, body) {
  const close = () => html("button", { onclick: () => dialog.close(), "aria-label": "Close" }, "×");
  content = () => html("div.sheet", {}, html("header", {}, html("h2", { id: "dialog-title" }, title), close()), body());
  patch(dialog, content());
  if (!dialog.open) dialog.showModal();
}

/** @param {Task} task @param {Label} label @param {boolean} mayHaveLabel */
function question(task, label, mayHaveLabel) {
  const send = (/** @type {Partial<Label>} */ rest) => {
    dialog.close();
    return sendLabel(task, { ...label, ...rest });
  };
  return html(
    "div.now",
    {},
    html("span", {}, "In truth it was"),
    classButtons(task, "In truth it was", (name) => send({ class: name })),
    mayHaveLabel && html("button.plain", { onclick: () => send({ action: "withdraw" }) }, "Withdraw its label"),
  );
}

/** @param {Task} task @param {string} by @param {number} from @param {number} to */
export function askInterval(task, by, from, to) {
  openDialog(`Label ${duration(to - from)} of ${by}`, () => [
    html("p", {}, `From ${when(from)} to ${when(to)}.`),
    question(task, { by, from, to }, true),
  ]);
}

/** With `until`, a label is for all the time up to then. @param {Task} task @param {string} by @param {string} key @param {number} [until] */
export async function openDecision(task, by, key, until) {
  try {
    /** @type {Explanation} */
    const it = await get(taskPath(task.name, `/decisions/${key}`, { by }));
    const isLabelled = it.label !== null && !it.label_assumed;
    /** @type {Label} */
    const label = until
      ? { by, from: it.time_s, to: until }
      : { by, key: it.label_key, action: isLabelled ? "correct" : undefined };
    openDialog(`${by} at ${when(it.time_s)}`, () => {
      const src = it.has_picture && pictureUrl(task.name, it);
      return [
        html("p.verdict", {}, describe(task, it), until ? `. It lasted until ${when(until)}` : ""),
        kindOf(task).hasIds(task) && html("p.note", {}, `Part ${it.key}`),
        src && html("img", { src, alt: "The item's picture" }),
        kindOf(task).votesTable(it.votes, task),
        question(task, label, isLabelled),
      ];
    });
  } catch (error) {
    openDialog(by, () => nothing(`It cannot be opened: ${error instanceof Error ? error.message : error}.`));
  }
}
