// Choosing among a task's rooms, sites or sources.

import { drawNow, html, redraw } from "./dom.js";
import { badge, card, chooser, nothing, searchBox, table } from "./figures.js";
import { count, inNaturalOrder, matches, percent } from "./format.js";
import { heldItems, letGo } from "./hold.js";
import { decidedName, kindOf, subjectHeadings } from "./kinds.js";
import { viewLink } from "./links.js";
import { statusBadges } from "./summary.js";

const SUBJECTS_SHOWN = 50;

const search = { task: "", text: "", shown: SUBJECTS_SHOWN };

/** @param {View} view */
export function subjectChooser(view) {
  const names = [...new Set([view.by, ...view.details.deciders.map((it) => it.name)])];
  const choose = (/** @type {string} */ by) => {
    location.replace(viewLink(view, { by }));
    // The next click may come before the next frame.
    drawNow();
  };
  return names.length > 1 && chooser(kindOf(view.task).subjectNoun, names, view.by, choose);
}

function showTop() {
  letGo();
  scrollTo(0, 0);
  document.querySelector("h1")?.focus({ preventScroll: true });
}

/** @param {View} view */
export function subjectsCard(view) {
  const { task, details, now } = view;
  const change = (/** @type {Partial<typeof search>} */ to) => {
    Object.assign(search, { shown: SUBJECTS_SHOWN }, to);
    redraw();
  };
  if (search.task !== task.name) Object.assign(search, { task: task.name, text: "", shown: SUBJECTS_SHOWN });
  const severity = (/** @type {LatestDecision | null} */ it) =>
    it?.alarm_open && kindOf(task).alarmIsIncident
      ? 2
      : Number(!it || it.status === "degraded" || Boolean(it.missing ?? it.faults));
  const wanted = details.deciders
    .filter((it) => matches(it.name, search.text))
    .sort((a, b) => severity(b.decision) - severity(a.decision) || inNaturalOrder(a.name, b.name));
  const decisions = new Map(wanted.map((it) => [it.name, it.decision]));
  const names = heldItems("subjects", JSON.stringify(search), [...decisions.keys()].slice(0, search.shown));
  const rows = names.map((name) => {
    const it = decisions.get(name);
    const link = { href: viewLink(view, { by: name }), onclick: showTop, "aria-current": name === view.by && "true" };
    return [
      html("a", link, name),
      decidedName(task, it?.class ?? null),
      percent(it?.class ? it.confidence : null, 0),
      it ? html("span.chips", {}, statusBadges(task, it, now, details.incidents)) : badge("bad", "not heard"),
    ];
  });
  const [[title, heading], noun] = [subjectHeadings(task), kindOf(task).subjectNoun];
  const more = wanted.length - rows.length;
  return card(
    {
      title,
      note: "Each one's last decision, with any trouble first.",
      tools: searchBox(`Find a ${noun}`, search.text, (text) => change({ text })),
    },
    rows.length > 0
      ? html("div.scroller.tall.holds.subjects", {}, table(title, [heading, "Decision", ">Sure", "Status"], rows))
      : nothing(`No ${noun} matches.`),
    more > 0 &&
      html(
        "button.plain",
        { onclick: () => change({ shown: 4 * search.shown }) },
        `Show more of the other ${count(more)}`,
      ),
  );
}
