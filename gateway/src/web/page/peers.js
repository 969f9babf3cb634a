// Peers tasks: the map of votes, incidents, and how a site weighs its neighbours.

import { startOf } from "./axes.js";
import { KEYS_HINT } from "./brush.js";
import { html, redraw } from "./dom.js";
import { badge, card, chooser, nothing, signedBar, table } from "./figures.js";
import { ago, count, counted, duration, figure } from "./format.js";
import { incidentFiguresCard, incidentsCard, isFalseIncident } from "./incidents.js";
import { MARKS, voteMap } from "./map.js";
import { PLAIN } from "./plain.js";

/** The site whose weights a report shows. @type {string | null} */
let chosenSite = null;

/** @param {string} site @param {Weights} weights @param {string} age @param {Child} tools */
function weightsCard(site, { peers }, age, tools) {
  const title = "Weights";
  if (peers.length === 0) return card({ title, tools }, nothing(`${site} goes by a limit, and weighs no votes.`));
  if (peers.every((peer) => peer.toward === null)) {
    return card({ title, tools }, nothing(`The weights of ${site} are on its device, which has not answered yet.`));
  }
  const most = Math.max(1e-9, ...peers.flatMap((peer) => [peer.toward, peer.away].map((it) => Math.abs(it ?? 0))));
  const measure = (/** @type {number | null} */ weight) =>
    html(
      "span.measure",
      {},
      signedBar((weight ?? 0) / most),
      html("span", {}, figure(weight && Math.round(100 * weight) / 100)),
    );
  const rows = peers.map((peer) => [
    peer.name === site ? `${site} itself` : peer.name,
    measure(peer.toward),
    measure(peer.away),
  ]);
  return card(
    { title, tools, note: `What each peer's vote adds to the score of ${site}, ${age}.` },
    table(title, ["Peer", "Vote toward trouble", "Vote away from it"], rows),
  );
}

/** Marks the cells of incidents that were labelled false, unless another incident shares them. @param {Series} series @param {Incident[]} incidents */
function withDenials(series, incidents) {
  const marked = (/** @type {MapRow} */ row) => {
    const own = incidents.filter((it) => row.sites.includes(it.by));
    if (!own.some(isFalseIncident)) return row;
    const marks = row.marks.map((mark, column) => {
      const here = own.filter((it) => it.time_s < startOf(series, column + 1) && startOf(series, column) <= it.until_s);
      return here.length > 0 && here.every(isFalseIncident) ? mark | MARKS.denied : mark;
    });
    return { ...row, marks };
  };
  return { ...series, map: series.map?.map(marked) };
}

/** @param {View} view @param {LivePage} page */
function mapCard({ details, series, now }, page) {
  const chart = voteMap(
    withDenials(series, details.incidents),
    `Drag along a row to label an interval, or tap to see the votes. ${KEYS_HINT}`,
    ({ row, first, last, near }, isInterval) => {
      const { sites, marks } = series.map?.[row] ?? { sites: [], marks: [] };
      const alarm = isInterval ? undefined : near.find((column) => marks[column] & MARKS.alarm);
      const from = startOf(series, alarm ?? first);
      const end = startOf(series, (alarm ?? last) + 1);
      page.openCells({
        sites,
        deciders: sites.filter((site) => details.deciders.some((it) => it.name === site)),
        by: details.by,
        from,
        to: isInterval && now > from ? Math.min(now, end) : end,
        step: series.step,
        isInterval,
        hasAlarm: alarm !== undefined,
      });
    },
  );
  const shared = series.map?.some((row) => row.sites.length > 1)
    ? " Neighbours share a row, and a tap opens the one that it shows."
    : "";
  return card(
    {
      title: "Votes by position and time",
      note: `A column is ${duration(series.step)}, and shows its strongest vote. Arrows give the direction of travel.${shared}`,
      isWide: true,
    },
    html("div.stack.holds", {}, chart),
  );
}

/** @type {Kind} */
export const PEERS = {
  ...PLAIN,
  subjectNoun: "site",
  recordNoun: "site-slot",
  decidedName: (name) => ["no alarm", "alarm"][Number(name)],
  labelName: (name) => ["no incident", "incident"][Number(name)],
  nowPrompt: (_, by) => `At ${by} there is now`,
  noDecisionNote: "There is none while its device is away.",
  decisionAge: (age) => ["changed ", age],
  accuracyCaveat: ". An alarm marks only the start of an incident",
  suggestionsNote: "Recent alarms that nobody has confirmed or denied.",
  // A site reports only changes, so an old decision is still current.
  decidesEverySlot: false,
  alarmIsIncident: true,
  summarise(task) {
    const heard = Object.values(task.standing).reduce((all, sites) => all + sites, 0);
    return {
      value: task.open_alarms > 0 ? html("span.bad", {}, counted(task.open_alarms, "incident")) : "no incident",
      note: `open at the ${count(heard)} of ${counted(task.deciders, "site")} that are heard; ${count(task.standing[1] ?? 0)} in alarm`,
    };
  },
  votesTable(votes) {
    const meaning = (/** @type {number} */ score) =>
      score === 0 ? "nothing to say" : score > 0 ? "toward trouble" : "away from trouble";
    const rows = votes.map((it) => [
      it.name,
      figure(it.score),
      it.score === null ? badge("warn", "not heard") : meaning(it.score),
    ]);
    return table("Votes", ["Site", ">Vote", "Meaning"], rows);
  },
  liveCards(view, page) {
    const { by, weights, incidents } = view.details;
    const age = weights.time_s === null ? "as far as it has told" : `as it told ${ago(view.now - weights.time_s)}`;
    return [
      mapCard(view, page),
      incidentsCard(page.held("incidents", incidents), (it) => page.openDecision(it.by, it.key, it.until_s)),
      page.suggestions(),
      weightsCard(by, weights, age, page.subjectChooser()),
      page.subjects(),
      page.traffic(),
      page.confusion(),
    ];
  },
  reportCards({ report, history, weights }, common) {
    const site = chosenSite ?? Object.keys(weights)[0];
    const choose = (/** @type {string} */ name) => {
      chosenSite = name;
      redraw();
    };
    const note = `A column is ${counted(history.step, "row")}, and shows its strongest vote. Arrows give the direction of travel.`;
    return [
      card(
        { title: "Votes by position and time", note, isWide: true },
        voteMap({ ...history, inRows: true }, "Point at it, or use the arrow keys, to read a cell."),
      ),
      incidentFiguresCard(report),
      common,
      weightsCard(site, weights[site], "at the end", chooser("site", Object.keys(weights), site, choose)),
    ];
  },
};
