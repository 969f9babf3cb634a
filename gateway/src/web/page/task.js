// One task's page: its status, the ways to label it, and the cards that its kind chooses.

import { pictureUrl } from "./api.js";
import { startOf } from "./axes.js";
import { KEYS_HINT } from "./brush.js";
import { askInterval, openDecision } from "./decision.js";
import { html } from "./dom.js";
import { badge, card, chooser, nothing, table } from "./figures.js";
import { duration, percent, when } from "./format.js";
import { decidedName, kindOf, subjectHeadings } from "./kinds.js";
import { classButtons, nowButtons, sendLabel } from "./labelling.js";
import { accuracyCard, trafficCard } from "./lines.js";
import { headlines, statusBadge, taskLink, taskSummary } from "./overview.js";
import { confusionCard } from "./scores.js";
import { describe, timeline } from "./timeline.js";

/** @type {[string, number][]} */
const SPANS = [
  ["1 min", 60],
  ["10 min", 600],
  ["Hour", 3600],
  ["Day", 86400],
  ["Week", 604800],
  ["Month", 2678400],
];
const SUBJECTS_SHOWN = 50;

/** Those that hold ten records or more. @param {Task} task */
const spansOf = (task) =>
  SPANS.filter(([, span], place) => span >= 10 * (task.period_s ?? 1) || place === SPANS.length - 1);

/** @param {Task} task */
export const usualSpan = (task) =>
  (spansOf(task).find(([, span]) => span >= 300 * (task.period_s ?? 2)) ?? SPANS[SPANS.length - 1])[1];

/** @param {View} view @param {Record<string, string>} change */
const linkFrom = ({ task, details, span }, change) =>
  taskLink(task.name, { by: details.by, span: String(span), ...change });

/** @param {View} view */
function subjectChooser(view) {
  const names = view.details.deciders.map((it) => it.name);
  return (
    names.length > 1 &&
    chooser(kindOf(view.task).subjectNoun, names, view.details.by, (by) => location.replace(linkFrom(view, { by })))
  );
}

/** @param {View} view */
function timelineCard({ task, details: { by }, series, now }) {
  const hasIds = kindOf(task).hasIds(task);
  const hint = hasIds
    ? "Tap a part to open and label it. By keyboard: arrows move, Enter opens."
    : `Drag to label an interval, or tap a decision to open it. ${KEYS_HINT}`;
  const chart = timeline(task, series, hint, ({ first, last }, isInterval) => {
    if (isInterval && !hasIds)
      return askInterval(task, by, startOf(series, first), Math.min(now, startOf(series, last + 1)));
    // A finger is wider than a column.
    const near = [0, -1, 1, -2, 2].map((step) => series.timeline?.[last + step]).find(Boolean);
    return near && openDecision(task, by, near.key);
  });
  const reach =
    task.labellable_from_s === null ? "" : ` Anything since ${when(task.labellable_from_s)} can be labelled.`;
  const note = `${task.deciders > 1 ? `Of ${by}. ` : ""}A column is ${duration(series.step)}, and shows one of its last decisions.${reach}`;
  return card({ title: "Timeline", note, isWide: true }, chart);
}

/** @param {View} view */
function suggestionsCard({ task, details }) {
  const item = (/** @type {Suggestion} */ it) => {
    const place = it.until_s
      ? { from: it.time_s, to: it.until_s }
      : { key: String(BigInt(it.key) + BigInt(Math.round(task.horizon_s / (task.period_s ?? 1)))) };
    const open = () => openDecision(task, it.by, it.key, it.until_s);
    const what = it.until_s
      ? `${kindOf(task).alarmIsIncident ? "alarm" : decidedName(task, it.class)}, for ${duration(it.until_s - it.time_s)}`
      : describe(task, it);
    return html(
      "li",
      { "data-key": `${it.by}/${it.key}` },
      html(
        "div",
        {},
        html("button.plain", { onclick: open }, when(it.time_s), task.deciders > 1 && ` · ${it.by}`),
        html("span.note.below", {}, what),
      ),
      task.classes.length <= 4 &&
        classButtons(task, `The truth at ${when(it.time_s)}`, (name) =>
          sendLabel(task, { by: it.by, ...place, class: name }),
        ),
    );
  };
  return card(
    { title: "Worth a label", note: kindOf(task).suggestionsNote },
    details.moments.length > 0 ? html("ul.moments.holds", {}, details.moments.map(item)) : nothing("Nothing just now."),
  );
}

/** @param {View} view */
function subjectsCard(view) {
  const { task, details, now } = view;
  const severity = (/** @type {LatestDecision | null} */ it) =>
    it?.alarm_open && kindOf(task).alarmIsIncident ? 2 : Number(it?.status !== "ok");
  const worstFirst = [...details.deciders].sort((a, b) => severity(b.decision) - severity(a.decision));
  const rows = worstFirst
    .slice(0, SUBJECTS_SHOWN)
    .map(({ name, decision: it }) => [
      html("a", { href: linkFrom(view, { by: name }) }, name),
      decidedName(task, it?.class ?? null),
      percent(it?.class ? it.confidence : null, 0),
      it ? statusBadge(task, it, now) : badge("bad", "not heard"),
    ]);
  const [title, heading] = subjectHeadings(task);
  const note = `Each one's last decision, with any trouble first.${worstFirst.length > rows.length ? ` The first ${rows.length} are listed.` : ""}`;
  return card(
    { title, note },
    html("div.scroller.tall", {}, table(title, [heading, "Decision", ">Sure", "Status"], rows)),
  );
}

/** @param {View} view */
function cardsOf(view) {
  const { task, details, series } = view;
  return kindOf(task).liveCards(view, {
    timeline: () => timelineCard(view),
    accuracy: () => accuracyCard(series),
    traffic: () => trafficCard(series),
    confusion: () => confusionCard(task, details.confusion),
    suggestions: () => suggestionsCard(view),
    subjects: () => subjectsCard(view),
    subjectChooser: () => subjectChooser(view),
    pictureUrl: (item) => pictureUrl(task.name, item),
    openDecision: (by, key) => openDecision(task, by, key),
    askInterval: (by, from, to) => askInterval(task, by, from, to),
  });
}

/** @param {View} view */
export function taskPage(view) {
  const { task, details, now } = view;
  const decision = details.deciders.find((it) => it.name === details.by)?.decision ?? null;
  const spans = spansOf(task).map(([name, span]) =>
    html("a", { href: linkFrom(view, { span: String(span) }), "aria-current": span === view.span && "true" }, name),
  );
  const buttons = nowButtons(task, details.by, decision);
  return [
    html(
      "div.title",
      {},
      html("div", {}, html("h1", { tabindex: -1 }, task.name), html("p.note", {}, taskSummary(task))),
      html("div.tools", {}, subjectChooser(view), html("nav.spans", { "aria-label": "Span of the charts" }, spans)),
    ),
    html(
      "div.grid",
      { "data-key": `task ${task.name}` },
      html(
        "section.card.wide",
        { "aria-label": "Summary" },
        headlines(task, decision, now, false),
        buttons && html("footer", {}, buttons),
      ),
      cardsOf(view),
    ),
  ];
}
