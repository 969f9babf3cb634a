// The devices' health: the overview's table, and the ill ones on a task's page.

import { html, redraw } from "./dom.js";
import { badge, card, nothing, searchBox, table } from "./figures.js";
import { ago, count, inNaturalOrder, matches } from "./format.js";
import { deviceLink } from "./links.js";

const DEVICES_SHOWN = 25;
const ILL_DEVICES_SHOWN = 4;
/** From worst to best. @type {[DeviceState, import("./figures.js").Tone][]} */
const STATES = [
  ["dead", "bad"],
  ["stale", "warn"],
  ["quiet", "calm"],
  ["live", "good"],
];

/** @type {{ state: DeviceState | null, text: string, shown: number }} */
const filter = { state: null, text: "", shown: DEVICES_SHOWN };

/** @param {Device} it */
export const isIll = (it) => it.state === "stale" || it.state === "dead";

/** Live and quiet devices rank alike, or the table would never hold still. @param {Device} it */
const rank = (it) => (isIll(it) ? STATES.findIndex(([state]) => state === it.state) : STATES.length);

/** @param {Device} a @param {Device} b */
const worstFirst = (a, b) => rank(a) - rank(b) || inNaturalOrder(a.name, b.name);

/** @param {DeviceState} state */
const stateBadge = (state) => badge(new Map(STATES).get(state) ?? "bad", state);

/** @param {Device[]} devices */
function devicesTable(devices) {
  const rows = devices.map(({ name, state, reason, silent_s }) => [
    name,
    stateBadge(state),
    reason,
    silent_s === null ? "never" : ago(silent_s),
  ]);
  return table("Devices", ["Device", "State", "Why", ">Last heard"], rows, ".stacks");
}

/** The one that a link names. @param {Device[]} devices @param {string} name */
export function deviceCard(devices, name) {
  const named = devices.filter((it) => it.name === name);
  return card(
    { title: `Device ${name}`, isWide: true },
    named.length > 0 ? devicesTable(named) : nothing("The deployment has no such device."),
  );
}

/** A task's stale and dead devices, those of the room in view first. @param {View} view */
export function illDevices({ devices, details }) {
  const [ofTask, inView] = [new Set(details.devices), new Set(details.sites?.map((it) => it.device))];
  const ill = devices
    .filter((it) => isIll(it) && ofTask.has(it.name))
    .sort((a, b) => Number(inView.has(b.name)) - Number(inView.has(a.name)) || worstFirst(a, b));
  const item = (/** @type {Device} */ { name, state, reason }) =>
    html("li", {}, stateBadge(state), " Device ", html("a", { href: deviceLink(name) }, name), `: ${reason}.`);
  const more = ill.length - ILL_DEVICES_SHOWN;
  return (
    ill.length > 0 &&
    html(
      "ul.ill",
      { "aria-label": "Ill devices" },
      ill.slice(0, ILL_DEVICES_SHOWN).map(item),
      more > 0 && html("li", {}, html("a", { href: "#" }, `and ${count(more)} more`)),
    )
  );
}

/** @param {Device[]} devices */
export function devicesCard(devices) {
  const change = (/** @type {Partial<typeof filter>} */ to) => {
    Object.assign(filter, { shown: DEVICES_SHOWN }, to);
    redraw();
  };
  const toggles = [...STATES]
    .reverse()
    .map(([state, tone]) =>
      html(
        "button",
        {
          "aria-pressed": String(filter.state === state),
          onclick: () => change({ state: filter.state === state ? null : state }),
        },
        badge(tone, `${count(devices.filter((it) => it.state === state).length)} ${state}`),
      ),
    );
  const search = devices.length > DEVICES_SHOWN && searchBox("Find a device", filter.text, (text) => change({ text }));
  const isWanted = (/** @type {Device} */ it) =>
    (filter.state ?? it.state) === it.state && matches(it.name, filter.text);
  const wanted = devices.filter(isWanted).sort(worstFirst);
  const more = wanted.length - filter.shown;
  return card(
    {
      title: "Devices",
      note: "The ill come first.",
      tools: html("div.tools", {}, search, html("div.toggles", {}, toggles)),
      isWide: true,
    },
    wanted.length > 0 ? devicesTable(wanted.slice(0, filter.shown)) : nothing("No device matches."),
    more > 0 &&
      html(
        "button.plain",
        { onclick: () => change({ shown: 4 * filter.shown }) },
        `Show more of the other ${count(more)}`,
      ),
  );
}
