// "Worth a label". While the list is in view it only grows at its end, so a button never comes to mean another time.

import { changes, classOf, sendLabel } from "./changes.js";
import { openDecision } from "./decision.js";
import { html, redraw } from "./dom.js";
import { card, nothing } from "./figures.js";
import { duration, when } from "./format.js";
import { decidedName, kindOf } from "./kinds.js";
import { classButtons } from "./labelling.js";
import { describe } from "./timeline.js";

const MOST_SUGGESTIONS = 6;
/** With more classes, the buttons are only in the dialog. */
const MOST_BUTTONS = 4;

/** @type {{ task: string | null, items: Suggestion[] }} */
const shown = { task: null, items: [] };

/** @param {Suggestion} it */
const identity = (it) => `${it.by}/${it.key}`;

function isInView() {
  const box = document.querySelector(".suggestions")?.getBoundingClientRect();
  return box !== undefined && box.bottom > 0 && box.top < innerHeight;
}

/** @param {Task} task @param {Suggestion} it @returns {Label} */
function placeOf(task, { by, key, time_s, until_s }) {
  if (until_s) return { by, from: time_s, to: until_s };
  return { by, key: String(BigInt(key) + BigInt(Math.round(task.horizon_s / (task.period_s ?? 1)))) };
}

/** The class that this visit has given to just that place. @param {Task} task @param {Label} place */
function givenClass(task, { by, key, from }) {
  const standing = changes.filter(
    ({ task: { name }, label, state, replaced }) =>
      name === task.name &&
      label.by === by &&
      label.key === key &&
      label.from === from &&
      (state === "saving" || replaced.length > 0),
  );
  return standing.map(classOf).at(-1) ?? null;
}

/** @param {Task} task @param {Suggestion} it */
function suggestionItem(task, it) {
  const place = placeOf(task, it);
  const given = givenClass(task, place);
  const what = it.until_s
    ? `${kindOf(task).alarmIsIncident ? "alarm" : decidedName(task, it.class)}, for ${duration(it.until_s - it.time_s)}`
    : describe(task, it);
  const open = () => openDecision(task, it.by, it.key, it.until_s);
  const send = (/** @type {string} */ name) =>
    name === given || sendLabel(task, { ...place, class: name, ...(given !== null && { action: "correct" }) });
  return html(
    "li",
    { "data-key": identity(it) },
    html(
      "div",
      {},
      html("button.plain", { onclick: open }, when(it.time_s), task.deciders > 1 && ` · ${it.by}`),
      html("span.note.below", {}, what),
    ),
    task.classes.length <= MOST_BUTTONS && classButtons(task, `The truth at ${when(it.time_s)}`, send, given),
  );
}

/** @param {View} view */
export function suggestionsCard({ task, details: { moments } }) {
  if (shown.task !== task.name || !isInView()) Object.assign(shown, { task: task.name, items: [] });
  const unseen = moments.filter((it) => !shown.items.some((old) => identity(old) === identity(it)));
  shown.items.push(...unseen.splice(0, MOST_SUGGESTIONS - shown.items.length));
  const renew = () => {
    shown.items = [];
    redraw();
  };
  const isOutdated = JSON.stringify(moments.map(identity).sort()) !== JSON.stringify(shown.items.map(identity).sort());
  const tools = html("button", { onclick: renew, disabled: !isOutdated }, "Refresh");
  const items = shown.items.map((it) => suggestionItem(task, it));
  return card(
    { title: "Worth a label", note: kindOf(task).suggestionsNote, tools },
    items.length > 0 ? html("ul.moments.holds.suggestions", {}, items) : nothing("Nothing just now."),
  );
}
