// A peers task's votes, alarms and incidents, by position and time. Each has a shape of its own.

import { columnName, legend, plot, runs, timeAxis } from "./axes.js";
import { brush, pointed } from "./brush.js";
import { html, svg } from "./dom.js";
import { figure } from "./format.js";

/** The API's, and `denied`, which the page adds for an incident that was labelled false. */
export const MARKS = { alarm: 1, incident: 2, labelled: 4, heard: 8, denied: 16 };
/** A vote of this many grades fills its row. */
const FULL_VOTE = 4;
const MAP_LABELS = 30;

/** @param {MapRow} row */
function rowName({ sites, position, direction }) {
  const name = sites.length > 1 ? `${sites[0]} +${sites.length - 1}` : sites[0];
  return position === null ? name : `${name} · ${figure(position, 4)} ${direction === "rising" ? "↓" : "↑"}`;
}

/** @param {Series} series @param {MapRow} row @param {number} column */
function cellText(series, row, column) {
  const [vote, marks] = [row.votes[column], row.marks[column]];
  const facts = [
    vote !== 0 && `vote of ${Math.abs(vote)} ${vote > 0 ? "toward" : "away from"} trouble`,
    marks & MARKS.alarm && "alarm",
    marks & MARKS.incident && (marks & MARKS.denied ? "incident labelled false" : "incident open"),
    marks & MARKS.labelled && "labelled incident",
    !(marks & MARKS.heard) && "not heard",
  ];
  return `${row.road ?? ""} ${rowName(row)}, ${columnName(series, column)}: ${facts.filter(Boolean).join(", ") || "calm"}`.trim();
}

/** @param {Series} series @param {string} hint @param {(picked: import("./brush.js").Picked, isInterval: boolean) => void} [onPick] */
export function voteMap(series, hint, onPick) {
  const rows = series.map ?? [];
  const layer = (
    /** @type {string} */ style,
    /** @type {(vote: number, marks: number) => number} */ heightOf,
    /** @type {(height: number) => number} */ topOf,
  ) => {
    const paths = rows.map(({ votes, marks }, row) =>
      runs(
        votes.map((vote, column) => heightOf(vote, marks[column])),
        (height) => row + topOf(height),
      ),
    );
    return svg(`path.${style}`, { d: paths.join("") });
  };
  const strength = (/** @type {number} */ vote) => (vote > 0 ? 0.2 + (0.5 * Math.min(vote, FULL_VOTE)) / FULL_VOTE : 0);
  const at = pointed("map", series);
  const reading = at && rows[at.row] ? cellText(series, rows[at.row], at.column) : "";
  const every = Math.ceil(rows.length / MAP_LABELS);
  const y = rows.map((row, place) => ({ at: 1 - (place + 0.5) / rows.length, text: rowName(row) }));
  const sides = rows.map(
    (row, place) =>
      place > 0 &&
      (row.road !== rows[place - 1].road || row.direction !== rows[place - 1].direction) &&
      `M0 ${place}H${row.votes.length}`,
  );
  return [
    plot({
      label: "Votes, alarms and incidents of each site over time",
      height: Math.min(600, Math.max(30 * rows.length, 48)),
      box: [series.covered.length, rows.length],
      x: timeAxis(series),
      y: y.filter((_, place) => place % every === 0),
      hasLanes: true,
      marks: [
        layer(
          "mark.lane",
          (_, marks) => (marks & MARKS.heard ? 0.9 : 0),
          () => 0.05,
        ),
        layer(
          "mark.away",
          (vote) => strength(-vote) / 2,
          () => 0.05,
        ),
        layer("mark.toward", strength, (height) => 0.8 - height),
        layer(
          "mark.incident",
          (_, marks) => (marks & MARKS.incident && !(marks & MARKS.denied) ? 0.15 : 0),
          () => 0.8,
        ),
        layer(
          "mark.denied",
          (_, marks) => (marks & MARKS.incident && marks & MARKS.denied ? 0.15 : 0),
          () => 0.8,
        ),
        svg("path.mark.alarm", {
          d: rows
            .flatMap(({ marks }, row) =>
              marks.map((it, column) => (it & MARKS.alarm ? `M${column + 0.35} ${row + 0.15}h.3v.65h-.3z` : "")),
            )
            .join(""),
        }),
        layer(
          "mark.labelled",
          (_, marks) => (marks & MARKS.labelled ? 0.86 : 0),
          () => 0.07,
        ),
        svg("path.line.side", { d: sides.filter(Boolean).join("") }),
      ],
      overlay: brush({ id: "map", series, rows: rows.length, label: "Map of votes", reading, onPick }),
    }),
    legend([
      ["mark.toward", "vote toward trouble (rises)"],
      ["mark.away", "away from it (hangs)"],
      ["mark.alarm", "alarm"],
      ["mark.incident", "incident open"],
      ...(onPick ? [/** @type {[string, string]} */ (["mark.denied", "labelled false"])] : []),
      ["mark.labelled", "labelled incident"],
      ["mark.lane", "site heard"],
    ]),
    html("p.note.reading", {}, reading || hint),
  ];
}
