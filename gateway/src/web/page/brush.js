// A cursor over a chart's columns, for a pointer, a finger and the keyboard alike.
// It is kept as a time, so that it stays with its data while a live chart moves.

import { along, startOf } from "./axes.js";
import { html, redraw } from "./dom.js";

/** @typedef {{ time: number, row: number, anchor: number | null }} Cursor */
/** @typedef {{ row: number, first: number, last: number, near: number[] }} Picked Both columns are included. `near` has those that a tap may have meant, nearest first. */

export const KEYS_HINT = "By keyboard: arrows move, Shift extends, Enter opens.";

/** A press that moves less is a tap. */
const DRAG_PX = 6;
/** How far from its aim a tap may land. */
const REACH_PX = { touch: 14, mouse: 4 };
/** A chart holds still for this long after the pointer has moved over it. */
const AIM_MS = 3000;

/** @type {Map<string, Cursor>} */
const cursors = new Map();
/** @type {{ x: number } | null} */
let press = null;
let aimedAtMs = -Infinity;

/** Whether a place or an interval is being chosen, during which a chart should hold still. */
export const isBrushing = () =>
  press !== null || performance.now() - aimedAtMs < AIM_MS || [...cursors.values()].some((it) => it.anchor !== null);

/** @param {number} value @param {number} length */
const within = (value, length) => Math.max(0, Math.min(length - 1, Math.floor(value)));

/** @param {Columns} series @param {number} time */
const columnAt = (series, time) => within((time - series.from) / series.step, series.covered.length);

/** What a chart's cursor is on, if it has one. @param {string} id @param {Columns} series */
export function pointed(id, series) {
  const cursor = cursors.get(id);
  if (!cursor) return null;
  const [column, anchor] = [cursor.time, cursor.anchor ?? cursor.time].map((time) => columnAt(series, time));
  return { row: cursor.row, column, first: Math.min(column, anchor), last: Math.max(column, anchor) };
}

/**
 * Without `onPick`, it only points.
 * @param {{ id: string, series: Columns, label: string, reading: string, rows?: number,
 *   onPick?: (picked: Picked, isInterval: boolean) => void }} options
 */
export function brush({ id, series, label, reading, rows = 1, onPick }) {
  const columns = series.covered.length;
  const move = (/** @type {number} */ column, /** @type {number} */ row, /** @type {boolean} */ extending) => {
    const old = cursors.get(id);
    const time = startOf(series, within(column, columns) + 0.5);
    const isExtended = extending && onPick && old;
    cursors.set(
      id,
      isExtended
        ? { time, row: old.row, anchor: old.anchor ?? old.time }
        : { time, row: within(row, rows), anchor: null },
    );
    redraw();
  };
  const follow = (/** @type {PointerEvent} */ event, /** @type {boolean} */ extending) => {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    move(
      (columns * (event.clientX - box.left)) / box.width,
      (rows * (event.clientY - box.top)) / box.height,
      extending,
    );
  };
  const leave = () => {
    [press, aimedAtMs] = [null, -Infinity];
    cursors.delete(id);
    redraw();
  };
  const pick = (reach = 0) => {
    const [picked, cursor] = [pointed(id, series), cursors.get(id)];
    if (!picked || !cursor) return;
    const isInterval = cursor.anchor !== null;
    [press, cursor.anchor, aimedAtMs] = [null, null, -Infinity];
    const near = Array.from(
      { length: 2 * reach + 1 },
      (_, place) => picked.column + (place % 2 ? -(place + 1) : place) / 2,
    );
    onPick?.({ ...picked, near: near.filter((column) => column >= 0 && column < columns) }, isInterval);
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const { column, row } = pointed(id, series) ?? { column: columns, row: 0 };
    /** @type {Record<string, number[]>} */
    const steps = {
      ArrowLeft: [-1, 0],
      ArrowRight: [1, 0],
      PageUp: [-10, 0],
      PageDown: [10, 0],
      Home: [-columns, 0],
      End: [columns, 0],
      ...(rows > 1 && { ArrowUp: [0, -1], ArrowDown: [0, 1] }),
    };
    const step = steps[event.key];
    if (step) move(column + step[0], row + step[1], event.shiftKey);
    else if (event.key === "Enter" || event.key === " ") pick();
    else if (event.key === "Escape") leave();
    else return;
    event.preventDefault();
  };
  const at = pointed(id, series);
  const shade =
    at &&
    `left:${along(at.first / columns)};width:${along((at.last + 1 - at.first) / columns)};top:${along(at.row / rows)};height:${along(1 / rows)}`;
  return html(
    onPick ? "div.brush.picks" : "div.brush",
    {
      tabindex: 0,
      role: "slider",
      "aria-label": label,
      "aria-valuemin": 0,
      "aria-valuemax": columns - 1,
      "aria-valuenow": at?.column ?? columns - 1,
      "aria-valuetext": reading || "Use the arrow keys",
      onkeydown,
      onblur: leave,
      onpointercancel: leave,
      onpointerleave: () => press || leave(),
      onpointerdown: (event) => {
        if (event.button !== 0) return;
        follow(event, false);
        press = onPick ? { x: event.clientX } : null;
        event.currentTarget.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        if (onPick) aimedAtMs = performance.now();
        if (!press || isDragged(id, event.clientX - press.x)) follow(event, press !== null);
      },
      onpointerup: (event) => {
        const reachPx = event.pointerType === "touch" ? REACH_PX.touch : REACH_PX.mouse;
        if (press) pick(Math.round((reachPx * columns) / event.currentTarget.clientWidth));
      },
    },
    shade && html("div.cursor", { style: shade }),
  );
}

/** @param {string} id @param {number} movedPx */
function isDragged(id, movedPx) {
  return Math.abs(movedPx) >= DRAG_PX || typeof cursors.get(id)?.anchor === "number";
}
