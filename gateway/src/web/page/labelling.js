// The buttons that give a label.

import { sendLabel } from "./changes.js";
import { html } from "./dom.js";
import { when } from "./format.js";
import { kindOf, labelName } from "./kinds.js";

/** The gateway's time, which this device's own clock may be far from. */
export const gatewayClock = { offset: 0, now: () => performance.now() / 1000 + gatewayClock.offset };

/** A button for each class. @param {Task} task @param {string} title @param {(name: string) => unknown} onChoose @param {string | null} [chosen] */
export function classButtons(task, title, onChoose, chosen) {
  const buttons = task.classes.map((name) =>
    html(
      "button.class",
      { onclick: () => onChoose(name), "aria-pressed": chosen !== undefined && String(name === chosen) },
      labelName(task, name),
    ),
  );
  return html("div.classes", { role: "group", "aria-label": title }, buttons);
}

/** One tap for what is the case now. @param {Task} task @param {string} by @param {LatestDecision | null} last */
export function nowButtons(task, by, last) {
  const period = task.period_s;
  const kind = kindOf(task);
  if (period !== null) {
    const onChoose = (/** @type {string} */ name) => {
      const slot = Math.floor(gatewayClock.now() / period);
      sendLabel(task, { by, from: slot * period, to: (slot + 1) * period, class: name });
    };
    return question(task, kind.nowPrompt(task, by), onChoose);
  }
  if (!last) return null;
  const record = `${kind.keyedNoun}${task.deciders > 1 ? ` of ${by}` : ""}`;
  const title = `The last ${record}, ${kind.hasIds(task) ? last.key : `at ${when(last.time_s)}`}, was`;
  return question(task, title, (name) => sendLabel(task, { by, key: last.key, class: name }));
}

/** @param {Task} task @param {string} title @param {(name: string) => unknown} onChoose @param {Child} [more] */
export const question = (task, title, onChoose, more) =>
  html("div.now", {}, html("span", {}, title), classButtons(task, title, onChoose), more);
