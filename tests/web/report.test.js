// The files of `replay --html`, opened from the disk.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { GATEWAY, inspect, launch, scratch, visit } from "./harness.js";
import { deployment, frames, MARKUP, recording, SOURCE } from "./world.js";

const browser = await launch();
const [site, file] = [deployment(""), join(scratch, "report.html")];
after(() => browser.close());

/** @param {string[]} flags */
const replay = (...flags) => execFileSync(GATEWAY, ["replay", site, ...flags], { encoding: "utf8" });

/** @param {string} name @param {string[]} flags @param {(text: string, report: any, page: import("playwright-core").Page) => unknown} check */
async function read(name, flags, check) {
  const report = JSON.parse(replay(...flags, "--json", "--html", file));
  assert.ok(!readFileSync(file, "utf8").includes("<script>alert"));
  await visit(
    browser,
    pathToFileURL(file).href,
    async (page) => {
      await check(await page.locator("main").innerText(), report, page);
      assert.equal(await page.evaluate(() => performance.getEntriesByType("resource").length), 0);
      await inspect(page, name);
    },
    { offline: true },
  );
}

/** @param {number} share */
const asPercent = (share) => `${(100 * share).toFixed(1)}%`;

test("a fusion report's charts add up to its figures, which the page does not change", () => {
  const flags = [recording, "--task", "room", "--skip", "50", "--label-delay", "10"];
  return read("report-fusion", flags, (text, report) => {
    assert.deepEqual(JSON.parse(replay(...flags, "--json")), report);
    const legend = [
      ["Fogline", report.accuracy],
      ["last label", report.last_label_accuracy],
      ["majority", report.majority_accuracy],
    ];
    const expected = `Overall ${legend.map(([name, share]) => `${name} ${asPercent(share)}`).join(" ")}`;
    for (const part of [expected, asPercent(report.share_of_raw), MARKUP, "Over 550 labelled", "do without is fan"]) {
      assert.ok(text.replace(/\s+/g, " ").includes(part), `${part} in ${text}`);
    }
  });
});

test("a peers report has its map, and each site's weights", () =>
  read("report-peers", [recording, "--task", "road"], async (text, report, page) => {
    assert.ok(text.includes(`of ${report.events} labelled incidents`));
    for (const mark of ["toward", "alarm", "labelled"])
      assert.equal(await page.locator(`.field .mark.${mark}[d^=M]`).count(), 1, mark);
    await page.getByRole("combobox").selectOption("e2");
    await page.getByRole("rowheader", { name: "e2 itself" }).waitFor();
  }));

test("a chain's report holds its hits' pictures", () =>
  read("report-chain", [frames, "--task", "watch"], async (text, _, page) => {
    assert.ok(text.includes(SOURCE));
    await page.waitForFunction(() => document.querySelector("img")?.naturalWidth === 64);
  }));

test("a comparison plots every method, each as a replay of its own would have it", () =>
  read("report-compare", [recording, "--task", "room", "--compare"], async (_, { methods }, page) => {
    const names = ["codes", "delta", "hdsm", "podsm", "raw", "votes"];
    assert.deepEqual((await page.locator(".tag").allTextContents()).sort(), names);
    const { settings, efficient, ...votes } = methods[1];
    assert.deepEqual(votes, JSON.parse(replay(recording, "--task", "room", "--json", "--set", settings[0])));
    assert.equal(
      efficient,
      !methods.some((/** @type {MethodResult} */ it) => it.bytes < votes.bytes && (it.accuracy ?? 0) >= votes.accuracy),
    );
  }));

test("a comparison says which methods a task cannot have, and no report replaces an input", () => {
  const text = replay(
    recording,
    "--task",
    "room",
    "--compare",
    "--set",
    "method=votes",
    "--set",
    "sites.fan.private=true",
  );
  assert.match(text, /A {2}votes[^]*logarithmic[^]*Not run with method=raw: .*is private/);
  for (const flags of [
    [recording, "--html", recording],
    ["-", "--compare"],
  ]) {
    assert.equal(spawnSync(GATEWAY, ["replay", site, "--task", "room", ...flags]).status, 2);
  }
});
