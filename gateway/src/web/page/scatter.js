// Every method's accuracy against its bytes.

import { along, legend, plot, roundStep, ticksBetween } from "./axes.js";
import { html, svg } from "./dom.js";
import { percent, size } from "./format.js";

/** @param {MethodResult} it */
export const methodName = (it) => it.settings.map((setting) => setting.split("=")[1]).join(", ");

/** @param {MethodResult[]} methods */
export function scatter(methods) {
  const logs = methods.map((it) => Math.log10(Math.max(1, it.bytes)));
  const [left, right] = [Math.min(...logs) - 0.2, Math.max(...logs) + 0.2];
  const shares = methods.map((it) => it.accuracy ?? 0);
  const [worst, best] = [Math.min(...shares), Math.max(...shares)];
  const step = roundStep(Math.max(0.01, best - worst), 5);
  const low = Math.max(0, Math.floor(worst / step - 0.4) * step);
  const high = Math.min(1, Math.ceil(best / step + 0.4) * step);
  const points = methods.map((method, place) => ({
    method,
    x: (logs[place] - left) / (right - left),
    y: (high - shares[place]) / (high - low),
    slot: 0,
    edge: 0,
    isLeft: false,
  }));
  // A label stands clear of the points beside its own, and below any label that it would overlap.
  points
    .sort((a, b) => a.y - b.y || b.x - a.x)
    .forEach((point, place) => {
      const beside = points
        .filter((it) => Math.abs(it.x - point.x) < 0.2 && Math.abs(it.y - point.y) < 0.1)
        .map((it) => it.x);
      const above = points.slice(0, place).filter((it) => Math.abs(it.x - point.x) < 0.3);
      point.isLeft = Math.max(...beside) > 0.62;
      point.edge = point.isLeft ? Math.min(...beside) - 0.03 : Math.max(...beside) + 0.03;
      point.slot = Math.max(point.y, ...above.map((it) => it.slot + 0.055));
    });
  const frontier = points.filter((it) => it.method.efficient).sort((a, b) => a.x - b.x);
  const powers = Array.from({ length: Math.ceil(right) + 1 }, (_, power) => 10 ** power);
  const factors = right - left > 2.5 ? [1] : right - left > 0.8 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const ticks = powers.flatMap((power) =>
    factors.map((factor) => ({ at: (Math.log10(factor * power) - left) / (right - left), text: size(factor * power) })),
  );
  const baseline = Math.max(methods[0].majority_accuracy ?? 0, methods[0].last_label_accuracy ?? 0);
  const isInRange = baseline >= low && baseline <= high;
  return [
    plot({
      label: methods.map((it) => `${methodName(it)}: ${percent(it.accuracy)} for ${size(it.bytes)}`).join("; "),
      height: 320,
      box: [1, 1],
      x: {
        title: "bytes to and from devices, on a logarithmic scale",
        ticks: ticks.filter(({ at }) => at >= 0 && at <= 1),
      },
      y: ticksBetween(low, high, step, (share) => percent(share, step < 0.01 ? 1 : 0)),
      marks: [
        isInRange && svg("path.line.dashed", { d: `M0 ${(high - baseline) / (high - low)}H1` }),
        svg("path.line.dotted", { d: frontier.map(({ x, y }, place) => `${place ? "L" : "M"}${x} ${y}`).join("") }),
      ],
      upright: [
        points.map(({ x, y, slot, edge }) =>
          svg("line.leader", { x1: along(x), y1: along(y), x2: along(edge), y2: along(slot) }),
        ),
        points.map(({ method, x, y, slot, edge, isLeft }) => [
          svg(method.efficient ? "circle.point.best" : "circle.point", { cx: along(x), cy: along(y), r: 6 }),
          svg(
            "text.tag",
            { x: along(edge), y: along(slot), dx: isLeft ? -4 : 4, dy: 4, "text-anchor": isLeft ? "end" : "start" },
            methodName(method),
          ),
        ]),
      ],
    }),
    legend([
      ["line.dotted", "through the filled points, which nothing beats on both counts"],
      [
        isInRange ? "line.dashed" : "line.absent",
        ["the better naive guess", html("b", {}, percent(baseline)), !isInRange && " (off the chart)"],
      ],
    ]),
  ];
}
