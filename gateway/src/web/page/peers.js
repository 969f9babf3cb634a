// Peers tasks: the map of votes, incidents, and how a site weighs its neighbours.

import { startOf } from "./axes.js";
import { KEYS_HINT } from "./brush.js";
import { html, redraw } from "./dom.js";
import { badge, card, chooser, nothing, signedBar, table } from "./figures.js";
import { ago, count, counted, duration, figure } from "./format.js";
import { voteMap } from "./map.js";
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

/** @param {View} view @param {LivePage} page */
function mapCard({ task, details, series, now }, page) {
  const chart = voteMap(
    series,
    `Drag along a row to label an interval, or tap to see the votes. ${KEYS_HINT}`,
    ({ row, first, last }, isInterval) => {
      const sites = series.map?.[row].sites ?? [];
      const by = sites.includes(details.by) ? details.by : sites[0];
      const [from, to] = [startOf(series, first), Math.min(now, startOf(series, last + 1))];
      return isInterval
        ? page.askInterval(by, from, to)
        : page.openDecision(by, String(Math.floor((from + to) / 2 / (task.period_s ?? 1))));
    },
  );
  const shared = series.map?.some((row) => row.sites.length > 1)
    ? " Neighbours share a row; choose a site above to label just that one."
    : "";
  return card(
    {
      title: "Votes by position and time",
      note: `A column is ${duration(series.step)}, and shows its strongest vote. Arrows give the direction of travel.${shared}`,
      isWide: true,
    },
    chart,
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
    const { by, weights } = view.details;
    const age = weights.time_s === null ? "as far as it has told" : `as it told ${ago(view.now - weights.time_s)}`;
    return [
      mapCard(view, page),
      page.suggestions(),
      weightsCard(by, weights, age, page.subjectChooser()),
      page.subjects(),
      page.traffic(),
      page.confusion(),
    ];
  },
  reportCards({ history, weights }, common) {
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
      common,
      weightsCard(site, weights[site], "at the end", chooser("site", Object.keys(weights), site, choose)),
    ];
  },
};
