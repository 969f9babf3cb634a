// The shapes of the traces, and of the bands of classes under them. A column is one unit wide.

import { runs } from "./axes.js";
import { svg } from "./dom.js";

export const TRACE_HEIGHT = 100;
const COLOURS = 8;

/** The style that gives a class its colour. @param {Task} task @param {string | null} name */
export function colourOf({ classes }, name) {
  const place = name === null ? -1 : classes.indexOf(name);
  return `class-${place <= 0 ? 0 : 1 + ((place - 1) % (COLOURS - 1))}`;
}

/** The outline of each run of columns that have readings: along the highs, and back along the lows. @param {Trace} trace @param {number} least @param {number} most */
function outline({ kind, low, high }, least, most) {
  const y = (/** @type {number | null} */ value) =>
    (TRACE_HEIGHT * (most === least ? 0.5 : (most - Number(value)) / (most - least))).toFixed(1);
  let [path, back] = ["", ""];
  high.forEach((value, column) => {
    if (value === null) return;
    path += `${back ? "V" : `M${column} `}${y(value)}H${column + 1}`;
    back = `V${y(kind === "switch" ? 0 : low[column])}H${column}${back}`;
    if ((high[column + 1] ?? null) === null) [path, back] = [`${path}${back}z`, ""];
  });
  return path;
}

/** The page is drawn at each move of the pointer, so a shape is worked out once. @type {WeakMap<Trace, { least: number, most: number, path: string }>} */
const shapes = new WeakMap();

/** @param {Trace} trace */
export function shapeOf(trace) {
  const known = shapes.get(trace);
  if (known) return known;
  const values = [...trace.low, ...trace.high].filter((it) => it !== null);
  const [least, most] = trace.kind === "switch" ? [0, 1] : [Math.min(...values), Math.max(...values)];
  const shape = { least, most, path: outline(trace, least, most) };
  shapes.set(trace, shape);
  return shape;
}

/** @param {Task} task @param {(name: string) => string} pathOf */
const band = (task, pathOf) =>
  task.classes.map((name) => {
    const d = pathOf(name);
    return d && svg(`path.band.${colourOf(task, name)}`, { d, "data-class": name });
  });

/** A label that is shorter than a column is drawn as wide as one. @param {Task} task @param {Traces} traces @param {Stretch[]} labels */
export function labelMarks(task, { from, to, step }, labels) {
  const box = (/** @type {Stretch} */ it) => {
    const [left, right] = [Math.max(from, it.from), Math.min(to, it.to)].map((time) => (time - from) / step);
    return `M${left.toFixed(2)} 0H${Math.max(right, left + 1).toFixed(2)}V${TRACE_HEIGHT}H${left.toFixed(2)}z`;
  };
  const inView = labels.filter((it) => it.from < to && it.to > from);
  return band(task, (name) =>
    inView
      .filter((it) => it.class === name)
      .map(box)
      .join(""),
  );
}

/** @param {Task} task @param {Traces} traces */
export const decidedMarks = (task, { decided }) =>
  band(task, (name) =>
    runs(
      (decided ?? []).map((it) => (it === name ? TRACE_HEIGHT : 0)),
      () => 0,
    ),
  );
