// Decisions and labels over time, with a lane for each class.

import { columnName, legend, plot, runs, timeAxis } from "./axes.js";
import { brush, pointed } from "./brush.js";
import { html, svg } from "./dom.js";
import { percent, when } from "./format.js";
import { decidedName, labelName } from "./kinds.js";

/** With more classes, only those that occur get a lane. */
const LANES = 8;

/** @param {Task} task @param {PastDecision} record */
export function describe(task, record) {
  const sure = record.class !== null && record.confidence !== null ? `, ${percent(record.confidence, 0)} sure` : "";
  const decided = record.outcome ?? decidedName(task, record.class);
  const labelled =
    record.label === null ? "" : `; ${record.label_assumed ? "assumed" : "labelled"} ${labelName(task, record.label)}`;
  return `${decided}${sure}${labelled}`;
}

/** @param {Task} task @param {Series} series @param {string} hint @param {(picked: import("./brush.js").Picked, isInterval: boolean) => void} onPick */
export function timeline(task, series, hint, onPick) {
  const records = series.timeline ?? [];
  const occurs = (/** @type {string} */ name) => records.some((it) => it?.class === name || it?.label === name);
  /** @type {(string | null)[]} */
  const lanes = task.classes.length > LANES ? task.classes.filter(occurs) : [...task.classes];
  if (lanes.length === 0 || records.some((it) => it?.class === null)) lanes.push(null);
  const inLanes = (/** @type {(record: PastDecision | null, lane: string | null) => number} */ heightOf) =>
    lanes
      .map((lane, row) =>
        runs(
          records.map((record) => heightOf(record, lane)),
          (height) => row + 0.5 - height / 2,
        ),
      )
      .join("");
  const dots = (/** @type {boolean} */ isAssumed) =>
    records
      .map((it, column) =>
        it && it.label !== null && Boolean(it.label_assumed) === isAssumed
          ? `M${column + 0.5} ${lanes.indexOf(it.label) + 0.5}h0`
          : "",
      )
      .join("");
  const at = pointed("timeline", series);
  const record = at && records[at.column];
  let reading = record ? `${when(record.time_s)}: ${describe(task, record)}` : "";
  if (at && at.first < at.last) reading = `${columnName(series, at.first)} to ${columnName(series, at.last + 1)}`;
  else if (at && !record) reading = `${columnName(series, at.column)}: no decision is kept`;
  return [
    plot({
      label: "Decisions and labels over time",
      height: 30 * lanes.length,
      box: [records.length, lanes.length],
      x: timeAxis(series),
      y: lanes.map((lane, row) => ({ at: 1 - (row + 0.5) / lanes.length, text: decidedName(task, lane) })),
      hasLanes: true,
      marks: [
        svg("path.mark.lane", { d: inLanes(() => 0.86) }),
        svg("path.mark.decided", { d: inLanes((it, lane) => (it?.class === lane ? 0.86 : 0)) }),
        svg("path.dot.assumed", { d: dots(true) }),
        svg("path.dot", { d: dots(false) }),
      ],
      overlay: brush({ id: "timeline", series, label: "Timeline", reading, onPick }),
    }),
    legend([
      ["mark.decided", "decided"],
      ["dot", "labelled"],
      ...(records.some((it) => it?.label_assumed)
        ? [/** @type {[string, string]} */ (["dot.assumed", "assumed"])]
        : []),
    ]),
    html("p.note.reading", {}, reading || hint),
  ];
}
