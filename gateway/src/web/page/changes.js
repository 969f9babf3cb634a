// This visit's changes to labels. What stood is read before each is sent, so that Undo can put exactly that back.

import { ApiError, givenLabels, postLabel } from "./api.js";
import { redraw } from "./dom.js";
import { classAt, joined, split, stretchAt } from "./stretches.js";

/** Past this many, the oldest can no longer be undone. */
const MOST_CHANGES = 200;
/** An undo that meets the gateway's rate limit waits and sends again, this many times for each stretch. */
const RATE_LIMIT = { tries: 10, pauseMs: 1000 };

/** Oldest first. @type {Change[]} */
export const changes = [];
let lastId = 0;
/** A task's changes are made one after another, so that each reads what the last one left. @type {Map<string, Promise<void>>} */
const queues = new Map();

/** @param {Change} change @param {() => Promise<void>} work */
function enqueue(change, work) {
  const run = async () => {
    if (changes.includes(change)) await work();
    redraw();
    dispatchEvent(new Event("labelled"));
  };
  queues.set(change.task.name, (queues.get(change.task.name) ?? Promise.resolve()).then(run));
  redraw();
}

/** Those that have not been sent yet are dropped. */
export const forgetChanges = () => void changes.splice(0);

/** @param {Change} change */
export const classOf = ({ label }) => (label.action === "withdraw" ? null : (label.class ?? null));

/** @param {Receipt} receipt @param {string[]} outcomes */
export const recordsWith = (receipt, ...outcomes) => outcomes.reduce((sum, it) => sum + (receipt.records[it] ?? 0), 0);

/** @param {unknown} error */
const causeOf = (error) => (error instanceof ApiError ? error.message : "the gateway did not answer");

/** Where a change has the last word, each stretch with what stood there. None if it changes nothing. @param {Change} change @param {GivenLabels} before */
function replacedBy(change, { from, to, labels }) {
  const parts = split([{ from, to, class: null }], labels).map((it) => ({ ...it, class: classAt(labels, it.from) }));
  const taken = parts.filter((it) => change.label.action || it.class === null || it.class === classOf(change));
  return taken.some((it) => it.class !== classOf(change)) ? taken : [];
}

/** Whether it only says again what the last change has done, as a second click does. @param {Change} change */
function repeatsLast(change) {
  const last = changes[changes.indexOf(change) - 1];
  const isSame = last?.task.name === change.task.name && JSON.stringify(last.label) === JSON.stringify(change.label);
  return isSame && last.state === "answered" && last.replaced.length > 0 && change.replaced.length === 0;
}

/** @param {Change} change */
async function save(change) {
  let isSent = false;
  try {
    if (!change.mayBeSaved) {
      const before = await givenLabels(change.task.name, change.label);
      change.place = { from: before.from, to: before.to, shared: before.shared };
      change.replaced = replacedBy(change, before);
    }
    if (repeatsLast(change)) changes.splice(changes.indexOf(change), 1);
    if (!changes.includes(change)) return;
    isSent = true;
    const receipt = await postLabel(change.task.name, change.label);
    // A browser may send a request twice by itself, and the answer is then `duplicate`.
    const stands = recordsWith(receipt, "learned", "corrected", "withdrawn", "pending", "duplicate") > 0;
    if (!stands && !change.mayBeSaved) change.replaced = [];
    Object.assign(change, { state: "answered", receipt });
  } catch (error) {
    change.mayBeSaved ||= isSent && !(error instanceof ApiError && error.status < 500);
    if (!change.mayBeSaved) change.replaced = [];
    Object.assign(change, { state: "failed", cause: causeOf(error) });
  }
}

/** @param {Task} task @param {Label} label */
export function sendLabel(task, label) {
  /** @type {Change} */
  const change = { id: ++lastId, task, label, state: "saving", replaced: [], mayBeSaved: false };
  changes.push(change);
  changes.splice(0, changes.length - MOST_CHANGES);
  enqueue(change, () => save(change));
}

/** The later changes that stand, and that are about some of the same records. @param {Change} change */
export function newerOverlapping(change) {
  const { task, label, place } = change;
  const overlaps = (/** @type {Change} */ it) =>
    it.task.name === task.name &&
    (it.label.by === label.by || place?.shared) &&
    it.replaced.some((part) => place && part.from < place.to && place.from < part.to);
  return changes.filter((it) => it.id > change.id && overlaps(it));
}

/** Sends a change that failed once more. @param {Change} change */
export function sendAgain(change) {
  if (!change.mayBeSaved) {
    changes.splice(changes.indexOf(change), 1);
    return sendLabel(change.task, change.label);
  }
  Object.assign(change, { state: "saving", undo: undefined });
  enqueue(change, () => save(change));
}

/** Sends a label that met others as a correction. @param {Change} change */
export function replaceOthers(change) {
  change.isReplaced = true;
  sendLabel(change.task, { ...change.label, action: "correct" });
}

/** @param {Change} change @param {Stretch} stretch */
async function restore({ task, label: { by, key, class: given } }, { from, to, class: name }) {
  const place = key === undefined ? { by, from, to } : { by, key };
  /** @type {Label} */
  const label =
    name === null ? { ...place, class: given, action: "withdraw" } : { ...place, class: name, action: "correct" };
  for (let tries = 1; ; tries++) {
    try {
      const receipt = await postLabel(task.name, label);
      if (recordsWith(receipt, "expired", "refused") === 0) return;
      throw new ApiError(422, receipt.note ?? "some records are too old to take their label again");
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 429) || tries === RATE_LIMIT.tries) throw error;
      await new Promise((resolve) => setTimeout(resolve, RATE_LIMIT.pauseMs));
    }
  }
}

/** Undoing a newer change then restores what stood before both. @param {Change} change @param {Change[]} newer */
function handOver(change, newer) {
  let rest = change.replaced;
  for (const heir of newer) {
    const earlier = rest;
    heir.replaced = split(heir.replaced, earlier).map((it) => ({
      ...it,
      class: (stretchAt(earlier, it.from) ?? it).class,
    }));
    rest = split(rest, heir.replaced).filter((it) => !stretchAt(heir.replaced, it.from));
  }
  change.replaced = [];
}

/** Leaves alone whatever a newer change or anybody else has set since. @param {Change} change @returns {Promise<Undo>} */
async function putBack(change) {
  if (change.replaced.length === 0) return { state: "done" };
  const { labels, from } = await givenLabels(change.task.name, change.label);
  if (from !== change.place?.from) throw new ApiError(409, "its key or its time names other records now");
  const newer = newerOverlapping(change);
  const parts = split(change.replaced, [...labels, ...newer.flatMap((it) => it.replaced)]);
  const isNewer = (/** @type {Stretch} */ part) =>
    newer.some((it) => stretchAt(it.replaced, part.from) && classOf(it) === classAt(labels, part.from));
  const differing = parts.filter((it) => it.class !== classAt(labels, it.from));
  const own = differing.filter((it) => !isNewer(it) && classAt(labels, it.from) === classOf(change));
  for (const stretch of joined(own)) await restore(change, stretch);
  // A request that got no answer may still be on its way, so it stays undoable.
  if (differing.length === 0 && change.state === "failed") return { state: "not-arrived" };
  handOver(change, newer);
  return { state: "done", isPartial: own.length < differing.length };
}

/** @param {Change} change */
export function undo(change) {
  change.undo = { state: "undoing" };
  enqueue(change, async () => {
    try {
      change.undo = await putBack(change);
    } catch (error) {
      change.undo = { state: "failed", cause: causeOf(error) };
    }
  });
}
