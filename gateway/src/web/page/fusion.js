// Fusion tasks: the sites' votes, what each site contributes, and the graph of trouble sites.

import { html } from "./dom.js";
import { badge, bar, card, nothing, table } from "./figures.js";
import { counted, figure, percent } from "./format.js";
import { graphCard } from "./graph.js";
import { PLAIN, siteVotesTable } from "./plain.js";

const VERDICTS = {
  needed: () => badge("good", "needed"),
  redundant: () => badge("calm", "others cover it"),
  useless: () => badge("warn", "no use seen"),
};

/** @param {Contributions["sites"]} sites */
function advice(sites) {
  const spare = sites.filter((it) => it.verdict !== "needed").sort((a, b) => a.alone - b.alone);
  if (spare.length === 0) return "Every site adds something that the others lack.";
  if (sites.every((it) => it.verdict === "useless")) return "No site has been seen to beat guessing yet.";
  const first = spare.find((it) => it.verdict === "useless") ?? spare[0];
  const again = spare.length > 1 ? " Remove one at a time, since sites that cover each other cannot all go." : "";
  return ["The first to do without is ", html("b", {}, first.name), ".", again];
}

/** @param {Contributions | null} estimate `null` while it is being worked out. @param {Task} task @param {Details} details */
function contributionsCard(estimate, task, { by }) {
  const title = "What each site contributes";
  if (!estimate) return card({ title }, nothing("Training a model without each site…"));
  if (estimate.obstacle) return card({ title }, nothing(`${estimate.obstacle}.`));
  const sites = [...estimate.sites].sort((a, b) => b.gain - a.gain);
  const most = Math.max(0.05, sites[0].gain);
  const points = (/** @type {number} */ share) => figure(Math.round(1000 * share) / 10);
  const rows = sites.map((site) => [
    site.name,
    html(
      "span.measure",
      {},
      bar(site.gain / most),
      html("span", {}, points(site.gain), html("span.note", {}, ` ± ${points(site.margin)}`)),
    ),
    percent(site.alone),
    VERDICTS[site.verdict](),
  ]);
  const whose = task.deciders > 1 ? ` It is for the model that ${by} uses.` : "";
  const note = `A small model was trained anew without each site, and tried on what it had not seen of ${counted(estimate.records, "labelled record")}. It scores ${percent(estimate.with_all)} with all sites, and ${percent(estimate.with_none)} with none.${whose}`;
  return card(
    { title, note },
    table(title, ["Site", "Points lost without it", ">Alone", "Verdict"], rows, ".stacks"),
    html("p.advice", {}, advice(sites)),
  );
}

/** @type {Kind} */
export const FUSION = {
  ...PLAIN,
  subjectNoun: "room",
  keyedNoun: "part",
  needsLabels: true,
  hasContributions: true,
  hasForm: true,
  hasIds: (task) => task.period_s === null,
  hasTraces: (task) => task.period_s !== null && ["codes", "delta", "raw"].includes(task.method),
  votesTable(votes, task) {
    const sendsVotes = task.period_s !== null && ["votes", "hdsm", "podsm"].includes(task.method);
    const note =
      "These sites send readings. A vote is what a site's readings alone point to, by what has been learned until now.";
    return [siteVotesTable(votes), !sendsVotes && html("p.note", {}, note)];
  },
  liveCards: ({ task, details, contributions }, page) => [
    page.traces(),
    page.usage(),
    page.timeline(),
    page.accuracy(),
    page.traffic(),
    contributionsCard(contributions, task, details),
    page.suggestions(),
    page.confusion(),
    graphCard(task, details),
    task.deciders > 1 && page.subjects(),
  ],
  reportCards: ({ task, details, contributions }, common) => [
    common,
    contributionsCard(contributions, task, details),
    graphCard(task, details),
  ],
};
