// A fusion task's sites, its trouble sites, and what feeds which.

import { html, svg } from "./dom.js";
import { card } from "./figures.js";
import { counted } from "./format.js";

const GRAPH = { sites: 64, line: 50, siteWidth: 176, column: 62, resultWidth: 96, letters: 24, boldLetters: 21 };

/** @typedef {{ x: number, y: number, order: number }} Outlet Where a node's line leaves it. */

/** @param {string} text */
const shortened = (text, letters = GRAPH.letters) => (text.length > letters ? `${text.slice(0, letters - 1)}…` : text);

/** @param {Outlet} from @param {number} x @param {number} y @param {string} style */
function edge(from, x, y, style) {
  const bend = Math.max(from.x, x - 56) / 2 + x / 2;
  return svg(`path.edge${style}`, {
    d: `M${from.x} ${from.y}H${2 * bend - x}C${bend} ${from.y} ${bend} ${y} ${x} ${y}`,
  });
}

/** The sites in an order in which no lines to trouble sites cross. @param {Details} details */
function untangled({ sites, trouble_sites: troubles }) {
  /** @type {(name: string) => string[]} */
  const leaves = (name) => troubles.find((it) => it.name === name)?.sources.flatMap(leaves) ?? [name];
  const order = [...new Set([...troubles].reverse().flatMap((it) => leaves(it.name)))];
  const rank = (/** @type {string} */ name) => (order.includes(name) ? order.indexOf(name) : order.length);
  return [...sites].sort((a, b) => rank(a.name) - rank(b.name)).slice(0, GRAPH.sites);
}

/** @param {Task} task @param {Details} details */
export function graphCard(task, details) {
  const [sites, troubles] = [untangled(details), details.trouble_sites];
  /** @type {Map<string, Outlet>} */
  const outlets = new Map();
  /** @type {SVGElement[][]} */
  const [edges, nodes] = [[], []];
  sites.forEach(({ name, device, features }, place) => {
    const y = (place + 0.5) * GRAPH.line;
    const [title, reads] = [device === name ? name : `${name} on ${device}`, features.join(", ")];
    outlets.set(name, { x: GRAPH.siteWidth, y, order: 0 });
    nodes.push(
      svg(
        "g.node",
        {},
        svg("title", {}, `${title}: ${reads}`),
        svg("rect", { x: 1, y: y - 21, width: GRAPH.siteWidth - 1, height: 42, rx: 8 }),
        svg("text.name", { x: 11, y: y - 3 }, shortened(title, GRAPH.boldLetters)),
        svg("text", { x: 11, y: y + 13 }, shortened(reads)),
      ),
    );
  });
  troubles.forEach(({ name, sources }, place) => {
    const feeds = sources.flatMap((source) => outlets.get(source) ?? []);
    const order = 1 + Math.max(...feeds.map((it) => it.order));
    const [x, y] = [GRAPH.siteWidth + order * GRAPH.column, (feeds[0].y + feeds[1].y) / 2];
    outlets.set(name, { x: x + 15, y, order });
    edges.push(...feeds.map((feed) => edge(feed, x - 15, y, ".fragments")));
    nodes.push(
      svg(
        "g.node.trouble",
        {},
        svg("title", {}, name),
        svg("circle", { cx: x, cy: y, r: 15 }),
        svg("text.name", { x, y: y + 4 }, `T${place + 1}`),
      ),
    );
  });
  const [x, y] = [Math.max(...[...outlets.values()].map((it) => it.x)) + GRAPH.column, (sites.length * GRAPH.line) / 2];
  const width = x + GRAPH.resultWidth + 1;
  const result = svg(
    "g.node.result",
    {},
    svg("rect", { x, y: y - 21, width: GRAPH.resultWidth, height: 42, rx: 8 }),
    svg("text.name", { x: x + GRAPH.resultWidth / 2, y: y + 4 }, "decision"),
  );
  const summary = `${counted(details.sites.length, "site")} and ${counted(troubles.length, "trouble site")} feed the decision.`;
  const why = ["hdsm", "podsm"].includes(task.method)
    ? "A trouble site joins the features of two that are often unsure together."
    : "Only methods hdsm and podsm form trouble sites.";
  const rest = details.sites.length > sites.length ? ` The first ${sites.length} are drawn.` : "";
  return card(
    { title: "Sites and trouble sites", note: `${summary} ${why}${rest}` },
    html(
      "div.scroller.tall",
      {},
      svg(
        "svg.graph",
        {
          viewBox: `0 0 ${width} ${2 * y}`,
          style: `max-width:${1.15 * width}px;min-width:${0.68 * width}px`,
          role: "img",
          "aria-label": summary,
        },
        [...outlets.values()].map((outlet) => edge(outlet, x, y, "")),
        edges,
        nodes,
        result,
      ),
    ),
    troubles.length > 0 &&
      html(
        "ul.key",
        {},
        troubles.map(({ name }, place) => html("li", {}, html("b", {}, `T${place + 1}`), ` ${name}`)),
      ),
  );
}
