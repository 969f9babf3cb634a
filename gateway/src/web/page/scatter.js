// How well every method does, against its bytes. Points are lettered, since names do not fit beside them on a phone.

import { along, legend, plot, roundStep, ticksBetween } from "./axes.js";
import { html, svg } from "./dom.js";
import { figure, percent, size } from "./format.js";

/** The room that a letter takes, as shares of the narrowest chart. */
const LETTER = { width: 0.06, height: 0.055 };

/** @param {MethodResult} it */
export const methodName = (it) => it.settings.map((setting) => setting.split("=")[1]).join(", ");

/** The nearest place for each point's letter that is clear of all points and other letters. @param {{ x: number, y: number }[]} points */
function letterPlaces(points) {
  const taken = [...points];
  const isFree = (/** @type {{ x: number, y: number }} */ { x, y }) =>
    x > 0.02 &&
    x < 0.98 &&
    y > 0.02 &&
    y < 0.97 &&
    taken.every((it) => Math.abs(it.x - x) >= LETTER.width - 1e-9 || Math.abs(it.y - y) >= LETTER.height - 1e-9);
  return points.map(({ x, y }) => {
    const rows = Array.from({ length: 2 * points.length + 1 }, (_, place) => (place % 2 ? place + 1 : -place) / 2);
    const beside = rows.flatMap((row) =>
      [1, -1].map((side) => ({ x: x + side * LETTER.width, y: y + row * LETTER.height })),
    );
    const place = beside.find(isFree) ?? beside[0];
    taken.push(place);
    return place;
  });
}

/** @param {number} left @param {number} right Both are powers of ten. */
function byteTicks(left, right) {
  const powers = Array.from({ length: Math.ceil(right) + 1 }, (_, power) => 10 ** power);
  const factors = right - left > 2.5 ? [1] : right - left > 0.8 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const ticks = powers.flatMap((power) =>
    factors.map((factor) => ({ at: (Math.log10(factor * power) - left) / (right - left), text: size(factor * power) })),
  );
  return ticks.filter(({ at }) => at >= 0 && at <= 1);
}

/** @param {MethodResult[]} methods @param {Measure} measure */
export function scatter(methods, measure) {
  const logs = methods.map((it) => Math.log10(Math.max(1, it.bytes)));
  const [left, right] = [Math.min(...logs) - 0.2, Math.max(...logs) + 0.2];
  const [merits, isShare] = [methods.map((it) => it[measure] ?? 0), measure !== "utility"];
  const [worst, best] = [Math.min(...merits), Math.max(...merits)];
  const step = roundStep(Math.max(0.01, best - worst), 5);
  const low = Math.max(isShare ? 0 : -Infinity, Math.floor(worst / step - 0.4) * step);
  const high = Math.min(isShare ? 1 : Infinity, Math.ceil(best / step + 0.4) * step);
  const points = methods.map((method, place) => ({
    method,
    letter: String.fromCharCode(65 + place),
    x: (logs[place] - left) / (right - left),
    y: (high - merits[place]) / (high - low),
  }));
  const places = letterPlaces(points);
  const frontier = points.filter((it) => it.method.efficient).sort((a, b) => a.x - b.x);
  const baseline = Math.max(methods[0].majority_accuracy ?? 0, methods[0].last_label_accuracy ?? 0);
  const hasBaseline = measure === "accuracy";
  const isInRange = hasBaseline && baseline >= low && baseline <= high;
  const result = (/** @type {MethodResult} */ it) => {
    const alarms = measure === "detected" ? `, with ${percent(it.false_alarm_rate, 2)} false alarms` : "";
    return `${isShare ? percent(it[measure]) : figure(it[measure])} for ${size(it.bytes)}${alarms}`;
  };
  /** @type {[string, Child]} */
  const baselineEntry = [
    isInRange ? "line.dashed" : "line.absent",
    ["the better naive guess", html("b", {}, percent(baseline)), !isInRange && " (off the chart)"],
  ];
  return [
    plot({
      label: methods.map((it) => `${methodName(it)}: ${result(it)}`).join("; "),
      height: 320,
      box: [1, 1],
      x: { title: "bytes to and from devices, on a logarithmic scale", ticks: byteTicks(left, right) },
      y: ticksBetween(low, high, step, (value) => (isShare ? percent(value, step < 0.01 ? 1 : 0) : figure(value))),
      marks: [
        isInRange && svg("path.line.dashed", { d: `M0 ${(high - baseline) / (high - low)}H1` }),
        svg("path.line.dotted", { d: frontier.map(({ x, y }, place) => `${place ? "L" : "M"}${x} ${y}`).join("") }),
      ],
      upright: [
        points.map(({ x, y }, at) =>
          svg("line.leader", { x1: along(x), y1: along(y), x2: along(places[at].x), y2: along(places[at].y) }),
        ),
        points.map(({ method, x, y }) =>
          svg(
            method.efficient ? "circle.point.best" : "circle.point",
            { cx: along(x), cy: along(y), r: 6 },
            svg("title", {}, methodName(method)),
          ),
        ),
        points.map(({ letter }, at) =>
          svg("text.tag", { x: along(places[at].x), y: along(places[at].y), dy: 5 }, letter),
        ),
      ],
    }),
    html(
      "ul.key.methods",
      {},
      points.map(({ letter, method }) =>
        html("li", {}, html("b", {}, letter), ` ${methodName(method)} `, html("span.note", {}, result(method))),
      ),
    ),
    legend([
      ["line.dotted", "through the filled points, which nothing beats on both counts"],
      ...(hasBaseline ? [baselineEntry] : []),
    ]),
  ];
}
