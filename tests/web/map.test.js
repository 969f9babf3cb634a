// The map of a peers task and its list of incidents.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { after, test } from "node:test";
import { aimAt, card, drag, inspect, launch, receipt } from "./browser.js";
import { client, nextRound, startGateway } from "./gateway.js";
import { freePort, GATEWAY, start, waitFor, write } from "./harness.js";
import { frozen } from "./proxy.js";

/** @typedef {import("playwright-core").Page} Page */

const ALARM = 1;
/** With 102 sites, the map has 51 rows of two. Only s2 has incidents, and the second row only informs. */
const SITES = Array.from({ length: 102 }, (_, place) => `s${place + 1}`);
const ROWS = SITES.length / 2;
const site = (/** @type {string} */ name, /** @type {number} */ place) =>
  `sites.${name} = { device = "mast", position = ${place}, direction = "rising", ${
    ["s3", "s4"].includes(name)
      ? 'features = ["calm"], decides = false'
      : `features = ["${name === "s2" ? "spiky" : "calm"}"], watch_for = "rise", limit = 50, settle = "200ms", hold = "400ms"`
  } }`;

const [browser, road] = await Promise.all([
  launch(),
  startGateway(`[tasks.road]\nkind = "peers"\nperiod = "200ms"\nrange = 1\n${SITES.map(site).join("\n")}`),
]);
after(() => browser.close());
const rows = Array.from({ length: 20 }, (_, row) => `10,${row < 6 ? 90 : 10}`);
road.agent("mast", write("spikes.csv", ["calm,spiky", ...rows].join("\n")));

/** Keeps the map as it is, and returns its data. @param {Page} page @param {import("./gateway.js").Proxy} proxy @returns {Promise<Required<Series>>} */
async function freezeMap(page, proxy) {
  const history = frozen();
  proxy.faults.set(/\/history/, history.fault);
  await waitFor("the map to stand still", async () => history.requests >= 2);
  await nextRound(page, proxy);
  return (await fetch(`${proxy.url}api/tasks/any/history`)).json();
}

/** Taps a cell, and returns the dialog's title and verdict. @param {Page} page @param {Required<Series>} series @param {number[]} cell */
async function openCell(page, { map, covered }, [row, column]) {
  const { x, y, width, height } = await aimAt(page, "Map of votes");
  await page.mouse.click(x + (width * (column + 0.5)) / covered.length, y + (height * (row + 0.5)) / map.length);
  const dialog = page.getByRole("dialog");
  await dialog
    .getByText(/sure|alarm|takes no label|cannot be opened/)
    .first()
    .waitFor();
  return dialog.innerText();
}

/** Each as a row and a column. @param {Required<Series>} series */
const alarmCells = ({ map }) =>
  map.flatMap(({ marks }, row) => marks.flatMap((mark, column) => (mark & ALARM ? [[row, column]] : [])));

test("the demo serves its page where --listen says, and twelve taps on its alarms open twelve alarms", async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const [demo, { api, open }] = [start(GATEWAY, "demo", "freeway", "--listen", address), client(`http://${address}/`)];
  try {
    await waitFor("alarms", async () => alarmCells(await api("tasks/collisions/history?span_s=60")).length >= 12);
    await open(browser, "task=collisions", async (page, proxy) => {
      const series = await freezeMap(page, proxy);
      for (const cell of alarmCells(series).slice(0, 12)) {
        const text = await openCell(page, series, cell);
        assert.match(text, new RegExp(`^${series.map[cell[0]].sites[0]} at .*\\s+×\\s+alarm`));
        await page.keyboard.press("Escape");
      }
      await inspect(page, "freeway");
    });
  } finally {
    demo.kill();
  }
});

test("the demo refuses an address that is not one, or that is taken", async () => {
  const run = (/** @type {string} */ address) =>
    spawnSync(GATEWAY, ["demo", "--duration", "1s", "--listen", address], { encoding: "utf8" });
  const bad = run("8090");
  assert.deepEqual([bad.status, bad.stderr.includes("such as 127.0.0.1:8090")], [2, true]);
  const taken = run(new URL(road.url).host);
  assert.deepEqual([taken.status, taken.stderr.includes("--listen")], [1, true]);
});

const incidentsOver = () =>
  waitFor("two incidents that are over", async () => {
    const { incidents } = await road.api("tasks/road");
    return incidents.filter((/** @type {Incident} */ it) => !it.open).length >= 2;
  });

test("on a shared row, a tap or a drag is for the site whose alarm it shows", async () => {
  await waitFor("an alarm", async () => alarmCells(await road.api("tasks/road/history?span_s=60")).length > 3);
  await road.open(browser, "task=road&by=s1", async (page, proxy) => {
    const series = await freezeMap(page, proxy);
    assert.deepEqual(series.map[0].sites, ["s1", "s2"]);
    assert.match(await openCell(page, series, alarmCells(series)[1]), /^s2 at .*\s+×\s+alarm/);
    await page.keyboard.press("Escape");
    await drag(page, "Map of votes", [0.01, 0.99], 0.5 / ROWS);
    await page
      .getByRole("dialog", { name: /of s2$/ })
      .getByRole("combobox")
      .selectOption("s1");
    await page
      .getByRole("dialog", { name: /of s1$/ })
      .getByRole("button", { name: "no incident" })
      .click();
    assert.equal((await waitFor("the label", async () => proxy.labels[0])).by, "s1");
  });
});

test("a site that does not decide offers no label, on its page or on the map", () =>
  road.open(browser, "task=road&by=s3", async (page, proxy) => {
    await card(page, "Weights").waitFor();
    assert.equal(await card(page, "Summary").getByRole("button", { name: "incident" }).count(), 0);
    await card(page, "Summary").getByText("s3 only informs its neighbours").waitFor();
    await drag(page, "Map of votes", [0.3, 0.8], 1.5 / ROWS);
    await page.getByRole("dialog").getByText("takes no label").waitFor();
    assert.equal(await page.getByRole("dialog").getByRole("button", { name: "incident" }).count(), 0);
    assert.deepEqual(proxy.labels, []);
  }));

test("incidents are listed, and one that is labelled false looks so in the list and on the map", async () => {
  await incidentsOver();
  await road.open(browser, "task=road&by=s1", async (page) => {
    const list = card(page, "Incidents");
    await list.getByRole("listitem").filter({ hasText: "lasted" }).first().hover();
    const name = await list.getByRole("listitem").filter({ hasText: "lasted" }).first().getByRole("button").innerText();
    assert.match(name, /\d\d:\d\d · s2$/);
    const row = list.getByRole("listitem").filter({ hasText: name });
    await row.getByText("no label").waitFor();
    await row.getByRole("button").click();
    await page.getByRole("dialog").getByRole("button", { name: "no incident" }).click();
    await row.getByText("labelled false").waitFor();
    await page.locator(".field .mark.denied[d^=M]").waitFor({ state: "attached" });
    assert.equal(await list.getByText("labelled false").count(), 1);
    await inspect(page, "incidents");
    await receipt(page, 0).getByRole("button", { name: "Undo" }).click();
    await row.getByText("no label").waitFor();
  });
});
