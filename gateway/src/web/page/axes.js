// Axes. Charts are laid out in percentages, so they fit any width without being measured.

import { html, svg } from "./dom.js";
import { clock, count, dayOf, when } from "./format.js";

/** @typedef {{ at: number, text: string }} Tick `at` runs from 0 to 1. */

const TIME_STEPS_S = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400, 172800, 604800,
];

/** @param {number} share */
export const along = (share) => `${(100 * share).toFixed(2)}%`;

/** A round step that cuts a span into at most so many parts. @param {number} span @param {number} parts */
export function roundStep(span, parts) {
  const power = 10 ** Math.floor(Math.log10(span / parts));
  return power * ([1, 2, 5].find((factor) => factor * power * parts >= span * 0.999999) ?? 10);
}

/** @param {number} from @param {number} to @param {number} step @param {(value: number) => string} name @returns {Tick[]} */
export function ticksBetween(from, to, step, name, offset = 0) {
  const first = Math.ceil((from - offset) / step - 1e-9);
  const length = Math.floor((to - offset) / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, place) => (first + place) * step + offset).map((value) => ({
    at: (value - from) / (to - from),
    text: name(value),
  }));
}

/** @param {Columns} series @param {number} column */
export const startOf = (series, column) => series.from + column * series.step;

/** @param {Columns} series @param {number} column */
export function columnName(series, column) {
  const start = startOf(series, column);
  return series.inRows ? `from row ${count(start)}` : when(start);
}

/** @param {Columns} series */
export function timeAxis(series) {
  const [from, to] = [series.from, startOf(series, series.covered.length)];
  if (series.inRows) {
    return {
      title: "row of the recording",
      ticks: ticksBetween(from, to, Math.max(1, roundStep(to - from, 7)), count),
    };
  }
  const step = TIME_STEPS_S.find((it) => 7 * it >= to - from) ?? 604800;
  const zoneOffset = 60 * new Date(1000 * to).getTimezoneOffset();
  const isDay = (/** @type {number} */ time) => step >= 3600 && (time - zoneOffset) % 86400 === 0;
  const name = (/** @type {number} */ time) => (isDay(time) ? dayOf(time + 3600) : clock(time, step < 60));
  return { title: step >= 86400 ? "day" : "local time", ticks: ticksBetween(from, to, step, name, zoneOffset) };
}

/**
 * A plot with its axes. `marks` are drawn in a box of `box` units, which is stretched to fit.
 * @param {{ label: string, height: number, box: number[], x: { title: string, ticks: Tick[] }, y: Tick[],
 *   hasLanes?: boolean, marks: Child, upright?: Child, overlay?: Child }} chart
 */
export function plot({ label, height, box, x, y, hasLanes, marks, upright, overlay }) {
  const yTicks = y.map(({ at, text }) => html("span", { style: `top:${along(1 - at)}`, title: text }, text));
  const xTicks = x.ticks.map(({ at, text }) => html("span", { style: `left:${along(at)}` }, text));
  const rules = y.map(({ at }) => svg("line.rule", { x2: "100%", y1: along(1 - at), y2: along(1 - at) }));
  const stretched = svg("svg", { viewBox: `0 0 ${box.join(" ")}`, preserveAspectRatio: "none" }, marks);
  return html(
    hasLanes ? "div.plot.lanes" : "div.plot",
    {},
    html("div.y-axis", { "aria-hidden": "true" }, yTicks),
    html(
      "div.field",
      { style: `height:${height}px` },
      svg("svg", { role: "img", "aria-label": label }, !hasLanes && rules, stretched, upright),
      overlay,
    ),
    html(x.ticks.length > 4 ? "div.x-axis.crowded" : "div.x-axis", { "aria-hidden": "true" }, xTicks),
    html("div.x-title", {}, x.title),
  );
}

/** @param {[string, Child][]} entries Each a style of mark, and what it means. */
export function legend(entries) {
  const swatch = (/** @type {string} */ style) => {
    const shape = style.startsWith("line") ? "M0 6H22" : style.startsWith("dot") ? "M11 6h0" : "M4 1h14v10H4z";
    const special = { "mark.alarm": "M9 0h4v12H9z", "mark.incident": "M2 8h18v3H2z", "mark.denied": "M2 8h18v3H2z" }[
      style
    ];
    return svg("svg", { viewBox: "0 0 22 12", "aria-hidden": "true" }, svg(`path.${style}`, { d: special ?? shape }));
  };
  return html(
    "ul.legend",
    {},
    entries.map(([style, meaning]) => html("li", {}, swatch(style), meaning)),
  );
}

/**
 * A path of rectangles, one for each run of columns that have the same height.
 * @param {number[]} heights @param {(height: number) => number} topOf
 */
export function runs(heights, topOf) {
  let [path, start] = ["", 0];
  heights.forEach((height, column) => {
    if (heights[column + 1] === height) return;
    const width = column + 1 - start;
    if (height > 0) path += `M${start} ${topOf(height).toFixed(2)}h${width}v${height.toFixed(2)}h${-width}z`;
    start = column + 1;
  });
  return path;
}
