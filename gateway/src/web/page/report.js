// The page of `replay --html`, whose data is in the file itself.

import { html, mount } from "./dom.js";
import { badge, card, headline, logo, table } from "./figures.js";
import { count, counted, figure, percent, size } from "./format.js";
import { kindOf, subjectHeadings } from "./kinds.js";
import { accuracyCard, trafficCard } from "./lines.js";
import { methodName, scatter } from "./scatter.js";
import { accuracyHeadline, confusionCard, detectionHeadline, loses, trafficHeadline } from "./scores.js";

/** @type {ReplayData | Comparison} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** @param {ReplayData} replay */
function replayCards(replay) {
  const { report, task, details } = replay;
  const series = { ...replay.history, inRows: true };
  const common = [accuracyCard(series), trafficCard(series), confusionCard(task, details.confusion)];
  return [kindOf(task).reportCards(replay, common), report.each && subjectScoresCard(task, report.each)];
}

/** @param {Task} task @param {(Accuracy & { by: string })[]} subjects */
function subjectScoresCard(task, subjects) {
  const [title, heading] = subjectHeadings(task);
  const rows = subjects.map((it) => [
    it.by,
    count(it.scored),
    percent(it.accuracy),
    percent(it.last_label_accuracy),
    percent(it.majority_accuracy),
    loses(it) && badge("warn", "loses"),
  ]);
  const headings = [heading, ">Scored", ">Fogline", ">Last label", ">Majority", "Verdict"];
  return card({ title }, html("div.scroller.tall", {}, table(title, headings, rows)));
}

/** @param {ReplayReport} report */
function summaryCard(report) {
  const { events, detected = null, false_alarm_rate = null } = report;
  const rows = report.records - report.skipped;
  const assumed = report.assumed
    ? `, of which ${count(report.assumed.rows)} are assumed. On the others it is ${percent(report.assumed.listed_accuracy)}`
    : "";
  return html(
    "section.card.wide",
    { "aria-label": "Summary" },
    html(
      "div.headlines",
      {},
      events !== undefined && detectionHeadline({ events, detected, false_alarm_rate }),
      report.items &&
        headline(
          "Utility",
          figure(report.utility),
          html(
            "p.note",
            {},
            "for each labelled item. ",
            html("b", {}, percent(report.on_time)),
            " were decided in time.",
          ),
        ),
      accuracyHeadline(report, `over ${counted(report.scored, "scored row")}${assumed}`),
      trafficHeadline(report.bytes, report.raw_bytes ?? 0, `over ${counted(rows, "row")}`),
      headline(
        "For each row",
        size(report.bytes / Math.max(1, rows)),
        html("p.note", {}, `in ${counted(report.messages, "MQTT packet")} altogether`),
      ),
    ),
  );
}

/** @param {Comparison} comparison */
function comparisonCards({ methods, refused }) {
  /** @type {[string, (it: MethodResult) => string][]} */
  const own = methods[0].items
    ? [
        [">Utility", (it) => figure(it.utility)],
        [">On time", (it) => percent(it.on_time)],
      ]
    : methods[0].events === undefined
      ? [[">Share of raw", (it) => percent(it.share_of_raw)]]
      : [
          [">Detected", (it) => percent(it.detected)],
          [">False alarms", (it) => percent(it.false_alarm_rate, 2)],
        ];
  const rows = methods.map((it) => [
    methodName(it),
    percent(it.accuracy, 2),
    size(it.bytes),
    ...own.map(([, cell]) => cell(it)),
    html(
      "span.chips",
      {},
      it.efficient && badge("good", "best for its bytes"),
      loses(it) && badge("warn", "loses to a baseline"),
    ),
    html("code", {}, it.settings.map((setting) => `--set ${setting}`).join(" ")),
  ]);
  return [
    card({ title: "Accuracy against bytes", note: "Up and to the left is better.", isWide: true }, scatter(methods)),
    card(
      { title: "Methods", isWide: true },
      table(
        "Methods",
        ["Method", ">Accuracy", ">Bytes", ...own.map(([heading]) => heading), "Verdict", "To try it"],
        rows,
        ".stacks",
      ),
      refused.map((it) => html("p.note", {}, `Not run with ${it.settings.join(" ")}: ${it.cause}`)),
    ),
  ];
}

mount(() => {
  const report = "methods" in data ? data.methods[0] : data.report;
  const facts = [
    "methods" in data ? counted(data.methods.length, "method") : `${data.task.kind} · method ${report.method}`,
    counted(report.records, "row"),
    report.skipped > 0 && `the first ${count(report.skipped)} not scored`,
    `labels ${counted(report.label_delay, "row")} late`,
    report.loss > 0 && `${percent(report.loss)} of packets lost`,
    `seed ${report.seed}`,
  ];
  document.title = `${report.task} · Fogline replay`;
  return [
    html("header.masthead", {}, html("div", {}, logo(), html("span.deployment", {}, `Replay of ${report.deployment}`))),
    html(
      "main",
      {},
      html(
        "div.title",
        {},
        html("div", {}, html("h1", {}, report.task), html("p.note", {}, facts.filter(Boolean).join(" · "))),
      ),
      html("div.grid", {}, "methods" in data ? comparisonCards(data) : [summaryCard(report), replayCards(data)]),
    ),
  ];
});
