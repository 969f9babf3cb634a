// Cards, tables, badges and bars, of which every view is made.

import { html, svg } from "./dom.js";
import { inNaturalOrder } from "./format.js";

/** @typedef {"good" | "calm" | "warn" | "bad"} Tone */

/** Each tone has a shape as well as a colour. */
const SHAPES = {
  good: "M5 1a4 4 0 1 0 0 8a4 4 0 1 0 0-8z",
  calm: "M5 1a4 4 0 1 0 0 8a4 4 0 1 0 0-8zM5 2.6a2.4 2.4 0 1 1 0 4.8a2.4 2.4 0 1 1 0-4.8z",
  warn: "M5 .8L9.6 9H.4z",
  bad: "M2 .7L5 3.7L8 .7L9.3 2L6.3 5L9.3 8L8 9.3L5 6.3L2 9.3L.7 8L3.7 5L.7 2z",
};

/** @param {Tone} tone @param {Child[]} text */
export function badge(tone, ...text) {
  const shape = svg("svg", { viewBox: "0 0 10 10", "aria-hidden": "true" }, svg("path", { d: SHAPES[tone] }));
  return html(`span.badge.${tone}`, {}, shape, text);
}

/** @param {{ title: string, note?: Child, tools?: Child, isWide?: boolean }} head @param {Child[]} body */
export function card({ title, note, tools, isWide }, ...body) {
  return html(
    isWide ? "section.card.wide" : "section.card",
    { "data-key": title, "aria-label": title },
    html("header", {}, html("div", {}, html("h2", {}, title), note && html("p.note", {}, note)), tools),
    body,
  );
}

/** Stands in for a chart, and says why. @param {Child[]} text */
export const nothing = (...text) => html("p.nothing", {}, text);

/**
 * A heading that starts with `>` is of a column of numbers. A row's first cell is its heading.
 * @param {string} label @param {string[]} headings @param {Child[][]} rows
 */
export function table(label, headings, rows, style = "") {
  const kind = (/** @type {number} */ column) => (headings[column].startsWith(">") ? ".number" : "");
  const titles = headings.map((heading) => heading.replace(/^[<>]/, ""));
  const cell = (/** @type {Child} */ content, /** @type {number} */ column) =>
    column === 0
      ? html("th", { scope: "row" }, content)
      : html(`td${kind(column)}`, { "data-title": titles[column] }, content);
  return html(
    "div.scroller",
    { role: "group", "aria-label": label },
    html(
      `table${style}`,
      {},
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          titles.map((title, column) => html(`th${kind(column)}`, { scope: "col" }, title)),
        ),
      ),
      html(
        "tbody",
        {},
        rows.map((row) => html("tr", {}, row.map(cell))),
      ),
    ),
  );
}

/** @param {number} share */
const clamped = (share) => 100 * Math.max(0, Math.min(1, share));

/** A bar of a share from 0 to 1. Its figure is always written beside it. @param {Share} share */
export function bar(share, style = "own") {
  return html("span.bar", { "aria-hidden": "true" }, html(`span.${style}`, { style: `width:${clamped(share ?? 0)}%` }));
}

/** A bar from the middle, of a share from -1 to 1. @param {number} share */
export function signedBar(share) {
  const style = `left:${clamped(0.5 + Math.min(0, share) / 2)}%;width:${clamped(Math.abs(share) / 2)}%`;
  return html("span.bar.signed", { "aria-hidden": "true" }, html(share < 0 ? "span.other" : "span.own", { style }));
}

/** @param {[Child, Share, Child, string?][]} rows Each a name, a share, its figure and a style. */
export function bars(rows) {
  return html(
    "dl.bars",
    {},
    rows.map(([name, share, text, style]) => [
      html("dt", {}, name),
      html("dd", {}, bar(share, style)),
      html("dd.number", {}, text),
    ]),
  );
}

/** A headline figure, and what there is to say of it. @param {string} title @param {Child} value @param {Child[]} rest */
export function headline(title, value, ...rest) {
  return html("div.headline", { "data-key": title }, html("h3", {}, title), html("p.value", {}, value), rest);
}

/** @param {string} title @param {string[]} names @param {string} chosen @param {(name: string) => void} onChoose */
export function chooser(title, names, chosen, onChoose) {
  const options = [...names]
    .sort(inNaturalOrder)
    .map((name) => html("option", { value: name, selected: name === chosen }, name));
  return html(
    "label.chooser",
    {},
    title,
    html("select", { onchange: (event) => onChoose(event.target.value) }, options),
  );
}

/** @param {string} title @param {string} text @param {(text: string) => void} onInput */
export function searchBox(title, text, onInput) {
  const oninput = (/** @type {any} */ event) => onInput(event.target.value);
  return html("input", { type: "search", value: text, placeholder: title, "aria-label": title, oninput });
}

export function logo() {
  const mark = svg(
    "svg",
    { viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("rect", { width: 24, height: 24, rx: 6 }),
    svg("path", { d: "M5 8h9M8 12h11M5 16h10" }),
  );
  return html("span.logo", {}, mark, "Fogline");
}
