// The list of this visit's changes, each with what became of it and its own Undo.

import { changes, classOf, newerOverlapping, recordsWith, replaceOthers, sendAgain, undo } from "./changes.js";
import { html, redraw } from "./dom.js";
import { badge } from "./figures.js";
import { capitalised, count, counted, timeSpan } from "./format.js";
import { kindOf, labelName } from "./kinds.js";

/** @type {Record<string, string>} */
const REMARKS = {
  corrected: "replaced another label",
  pending: "will be learned once decided",
  duplicate: "had that label already",
  conflict: "kept another label",
  expired: "came too late to be learned",
  unknown: "had no readings",
};

/** The newest change when the list was hidden. A newer one shows it again. */
let hiddenAt = 0;

/** Such as "for Lab as occupied, 09:00 to 09:03". @param {Change} change */
function targetOf(change) {
  const [{ task, label, place }, name] = [change, classOf(change)];
  const kind = kindOf(task);
  const slot = Number(label.key) * (task.period_s ?? NaN);
  const [from, to] = place ? [place.from, place.to] : [label.from ?? slot, label.to ?? slot + (task.period_s ?? 0)];
  const parts = [
    `for ${place?.shared ? `every ${kind.subjectNoun}` : label.by}${name === null ? "" : ` as ${labelName(task, name)}`}`,
    kind.hasIds(task) && `${kind.keyedNoun} ${label.key}`,
    Number.isFinite(from) && timeSpan(from, to),
  ];
  return parts.filter(Boolean).join(", ");
}

/** @param {Change} change @param {Receipt} receipt @returns {Wording} */
function answerWording(change, receipt) {
  const isWithdrawal = classOf(change) === null;
  const verb = isWithdrawal ? "withdrawn" : "saved";
  // An earlier try has done it, so this one's counts say nothing.
  if (change.mayBeSaved && change.replaced.length > 0 && receipt.outcome === "duplicate") {
    return { tone: "good", head: `Labels ${verb}`, notes: [] };
  }
  const changed = recordsWith(receipt, "learned", "corrected", "pending", "withdrawn");
  const remarks = Object.entries(REMARKS)
    .filter(([outcome]) => receipt.records[outcome] > 0 && !(receipt.note && outcome === "unknown"))
    .map(([outcome, remark]) =>
      isWithdrawal && outcome === "duplicate"
        ? `${count(receipt.records[outcome])} had no label`
        : `${count(receipt.records[outcome])} ${remark}`,
    );
  return {
    tone: changed > 0 ? "good" : receipt.outcome === "duplicate" ? "calm" : "bad",
    head: changed > 0 ? `${counted(changed, "label")} ${verb}` : `Nothing ${verb}`,
    notes: [remarks.join(", "), receipt.note],
  };
}

/** @param {Change} change @returns {Wording} */
function saveWording(change) {
  const isWithdrawal = classOf(change) === null;
  if (change.receipt) return answerWording(change, change.receipt);
  if (change.state === "saving") return { tone: "calm", head: isWithdrawal ? "Withdrawing…" : "Saving…", notes: [] };
  const verb = isWithdrawal ? "withdrawn" : "saved";
  return change.mayBeSaved
    ? { tone: "warn", head: `Perhaps not ${verb}`, notes: [change.cause] }
    : { tone: "bad", head: `Not ${verb}`, notes: [change.cause] };
}

/** @param {Change} change @returns {Wording} */
function wording(change) {
  const saved = saveWording(change);
  const what = change.receipt ? saved.head.toLowerCase() : classOf(change) === null ? "the withdrawal" : "the label";
  switch (change.undo?.state) {
    case "undoing":
      return { tone: "calm", head: `Undoing… ${what}`, notes: [] };
    case "done":
      return {
        tone: "calm",
        head: `Undone: ${what}`,
        notes: [change.undo.isPartial && "A newer change to that time still stands"],
      };
    case "not-arrived":
      return { ...saved, notes: ["It has not reached the gateway, so there was nothing to undo"] };
    case "failed":
      return { tone: "bad", head: `Not undone: ${what}`, notes: [change.undo.cause] };
    default:
      return saved;
  }
}

/** @param {Change} change */
function actions(change) {
  if (change.undo?.state === "undoing" || change.undo?.state === "done") return null;
  const button = (/** @type {string} */ text, /** @type {(change: Change) => void} */ act) =>
    html("button", { "data-key": text, onclick: () => act(change) }, text);
  const hasConflict = change.receipt && recordsWith(change.receipt, "conflict") > 0 && classOf(change) !== null;
  return [
    change.state === "failed" && newerOverlapping(change).length === 0 && button("Try again", sendAgain),
    hasConflict && !change.isReplaced && button("Replace", replaceOthers),
    (change.state === "saving" || change.replaced.length > 0) && button("Undo", undo),
  ];
}

/** @param {Change} change */
function receiptItem(change) {
  const { tone, head, notes } = wording(change);
  const place = change.task.name !== change.label.by && `In task ${change.task.name}`;
  const sentences = [...notes, place].flatMap((it) => (it ? [capitalised(it.replace(/[^.?]$/, "$&."))] : []));
  return html(
    "li",
    { "data-key": change.id },
    html("p", {}, badge(tone, head), ` ${targetOf(change)}`, html("span.note.below", {}, sentences.join(" "))),
    actions(change),
  );
}

export function changesPanel() {
  const newest = changes.at(-1)?.id;
  const isHidden = newest === hiddenAt;
  const toggle = () => {
    hiddenAt = isHidden ? 0 : (newest ?? 0);
    redraw();
  };
  // It is there while empty too, so that a screen reader announces the first receipt.
  return html(
    "section.changes",
    { "aria-label": "Your changes", "aria-live": "polite" },
    newest !== undefined && [
      !isHidden && html("ul", {}, [...changes].reverse().map(receiptItem)),
      html(
        "footer",
        {},
        html("span.note", {}, `${counted(changes.length, "change")} on this visit`),
        html("button.plain", { onclick: toggle, "aria-expanded": String(!isHidden) }, isHidden ? "Show" : "Hide"),
      ),
    ],
  );
}
