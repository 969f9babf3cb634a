// Receipts, and Undo after every kind of change. Each test has a room of its own.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { card, drag, inspect, launch, receipt } from "./browser.js";
import { fleetTask, PERIOD_S, SLOW_PERIOD_S, SLOW_TASK, startFleet } from "./fleet.js";
import { nextRound } from "./gateway.js";
import { waitFor } from "./harness.js";
import { held, lostAnswer, lostRequest, unanswered } from "./proxy.js";

/** @typedef {import("playwright-core").Page} Page */

const OTHER_TASKS = `
[tasks.parts]
kind = "fusion"
classes = ["good", "bad"]
period = "100ms"
wait = "1s"
id = "serial"
sites.press = { features = ["room-1_co2"], device = "bridge" }

[tasks.road]
kind = "peers"
method = "published"
shared_label = true
period = "200ms"
sites.east = { features = ["room-1_co2"], device = "bridge", listens_to = ["west"] }
sites.west = { features = ["room-2_co2"], device = "bridge", listens_to = ["east"] }
`;
const [browser, { api, open, label, labelsOf }] = await Promise.all([
  launch(),
  startFleet(fleetTask("rooms") + SLOW_TASK + OTHER_TASKS),
]);
after(() => browser.close());

const POST = /^POST/;

/** @param {string} by @param {Parameters<typeof open>[2]} use */
const inRoom = (by, use) => open(browser, `task=rooms&by=${by}`, use);

/** Drags over the timeline, and answers the dialog. @param {Page} page @param {string} answer */
async function mark(page, answer, shares = [0.005, 0.995]) {
  await drag(page, "Timeline", shares, 0.5);
  await page.getByRole("dialog").getByRole("button", { name: answer }).click();
}

/** @param {Page} page @param {string} name */
const labelNow = (page, name) => card(page, "Summary").getByRole("button", { name }).click();

/** @param {Page} page @param {number} place From the newest. @param {string} name */
const press = (page, place, name) => receipt(page, place).getByRole("button", { name }).click();

/** @param {Page} page @param {number} place */
async function undo(page, place) {
  await press(page, place, "Undo");
  await receipt(page, place).getByText("Undone:").waitFor();
}

/** Gives a room a stretch of each class, with a gap between them. @param {string} by */
async function labelBothClasses(by) {
  await label(by, [6, 5], "empty");
  await label(by, [3, 2], "occupied");
  const labels = await labelsOf(by);
  assert.equal(labels.length, 2);
  return labels;
}

/** @param {string} by */
const classesIn = async (by) => (await labelsOf(by)).map((it) => it.class);

test("a receipt says what, where and when, and the changes are listed newest first, each with its Undo", () =>
  inRoom("room-1", async (page) => {
    await mark(page, "occupied", [0.5, 0.8]);
    const sentence = /(\d+) labels saved\s+for room-1 as occupied, (\d\d:\d\d\S*) to (\d\d:\d\d)/;
    await receipt(page, 0).getByText(sentence).waitFor();
    const [, records, ...times] = (await receipt(page, 0).innerText()).match(sentence) ?? [];
    const [{ from, to }] = await labelsOf("room-1");
    assert.equal(Number(records), (await api("tasks/rooms?by=room-1")).own.labels_learned);
    [from, to].forEach((time, end) => assert.ok(new Date(1000 * time).toTimeString().startsWith(times[end])));

    await labelNow(page, "empty");
    await receipt(page, 0)
      .getByText(/1 label saved\s+for room-1 as empty/)
      .waitFor();
    await inspect(page, "changes");
    await undo(page, 1);
    const [last, ...others] = await labelsOf("room-1");
    assert.deepEqual([last.class, Math.round((last.to - last.from) / PERIOD_S), others], ["empty", 1, []]);
    await undo(page, 0);
    assert.deepEqual(await labelsOf("room-1"), []);
  }));

test("undoing a label that was partly a duplicate and partly a conflict keeps what stood", async () => {
  const before = await labelBothClasses("room-2");
  await inRoom("room-2", async (page) => {
    await mark(page, "occupied");
    await receipt(page, 0).getByText("10 had that label already, 10 kept another label").waitFor();
    assert.deepEqual(await classesIn("room-2"), ["occupied", "empty", "occupied"]);
    await undo(page, 0);
    assert.deepEqual(await labelsOf("room-2"), before);
  });
});

test("undoing Replace brings the replaced labels back", async () => {
  const before = await labelBothClasses("room-3");
  await inRoom("room-3", async (page) => {
    await mark(page, "occupied");
    await receipt(page, 0).getByRole("button", { name: "Replace" }).waitFor();
    const between = await labelsOf("room-3");
    await press(page, 0, "Replace");
    await receipt(page, 0).getByText("10 replaced another label").waitFor();
    assert.deepEqual(await classesIn("room-3"), ["occupied"]);
    await undo(page, 0);
    assert.deepEqual(await labelsOf("room-3"), between);
    await undo(page, 1);
    assert.deepEqual(await labelsOf("room-3"), before);
  });
});

test("undoing a withdrawal gives each stretch its class again", async () => {
  const before = await labelBothClasses("room-4");
  await inRoom("room-4", async (page) => {
    await mark(page, "Withdraw");
    await receipt(page, 0)
      .getByText(/20 labels withdrawn\s+for room-4, \d/)
      .waitFor();
    assert.deepEqual(await labelsOf("room-4"), []);
    await undo(page, 0);
    assert.deepEqual(await labelsOf("room-4"), before);
  });
});

test("undoing an older change leaves a newer one and says so, and undoing that too leaves nothing", () =>
  inRoom("room-5", async (page) => {
    await mark(page, "occupied");
    await receipt(page, 0).getByText("labels saved").waitFor();
    await mark(page, "empty", [0.35, 0.5]);
    await receipt(page, 0).getByText("Nothing saved").waitFor();
    await press(page, 0, "Replace");
    await receipt(page, 0).getByText("replaced another label").waitFor();
    const [, newer, rest] = await labelsOf("room-5");
    assert.deepEqual([newer.class, rest.class], ["empty", "occupied"]);
    await undo(page, 2);
    await receipt(page, 2).getByText("A newer change to that time still stands").waitFor();
    assert.deepEqual(await labelsOf("room-5"), [newer]);
    await undo(page, 0);
    assert.deepEqual(await labelsOf("room-5"), []);
  }));

test("Undo leaves what somebody else has corrected since", () =>
  inRoom("room-6", async (page) => {
    await mark(page, "occupied");
    await receipt(page, 0).getByText("labels saved").waitFor();
    const to = Math.floor((await labelsOf("room-6"))[0].to) - 1;
    const theirs = { from: to - 1, to, class: "empty" };
    await api("labels/rooms", { by: "room-6", ...theirs, action: "correct" });
    await undo(page, 0);
    await receipt(page, 0).getByText("still stands").waitFor();
    assert.deepEqual(await labelsOf("room-6"), [theirs]);
  }));

test("a part's correction names the part, and is undone by its id", () =>
  open(browser, "task=parts", async (page) => {
    await page.getByRole("button", { name: "See the votes" }).click();
    const key = (
      await page
        .getByRole("dialog")
        .getByText(/^Part \d+$/)
        .innerText()
    ).slice("Part ".length);
    const classes = async () =>
      (await api(`tasks/parts/labels?key=${key}`)).labels.map((/** @type {Stretch} */ it) => it.class);
    await api("labels/parts", { key, class: "good" });
    await page.getByRole("dialog").getByRole("button", { name: "bad" }).click();
    await press(page, 0, "Replace");
    await receipt(page, 0)
      .getByText(new RegExp(`1 label saved\\s+for parts as bad, part ${key}, at \\d`))
      .waitFor();
    assert.deepEqual(await classes(), ["bad"]);
    await undo(page, 0);
    assert.deepEqual(await classes(), ["good"]);
  }));

test("a label that all sites share says so, and is undone at all", () =>
  open(browser, "task=road&by=east", async (page) => {
    const atWest = async () => (await api("tasks/road/labels?by=west&from=0&to=4000000000")).labels.length;
    await labelNow(page, "no incident");
    await receipt(page, 0)
      .getByText(/saved\s+for every site as no incident/)
      .waitFor();
    assert.equal(await atWest(), 1);
    await undo(page, 0);
    assert.equal(await atWest(), 0);
  }));

test("a double click is one change, which can be undone", () =>
  open(browser, "task=slow", async (page, proxy) => {
    const standing = async () => (await api("tasks/slow/labels?from=0&to=4000000000")).labels.length;
    await page.getByRole("button", { name: "See the votes" }).waitFor();
    await waitFor("the start of a slot", async () => (await api("status")).time_s % SLOW_PERIOD_S < SLOW_PERIOD_S / 2);
    await card(page, "Summary").getByRole("button", { name: "open" }).dblclick();
    await nextRound(page, proxy);
    await receipt(page, 0).getByText("1 label saved").waitFor();
    assert.deepEqual([await card(page, "Your changes").getByRole("listitem").count(), await standing()], [1, 1]);
    await undo(page, 0);
    assert.equal(await standing(), 0);
  }));

test("a slow request shows at once, and Undo need not wait for it", () =>
  inRoom("room-8", async (page, proxy) => {
    const { fault, release } = held();
    await card(page, "Timeline").waitFor();
    proxy.faults.set(/labels/, fault);
    await labelNow(page, "occupied");
    await receipt(page, 0)
      .getByText(/Saving…\s+for room-8 as occupied, .*\d\d:\d\d/)
      .waitFor();
    await press(page, 0, "Undo");
    release();
    await receipt(page, 0).getByText("Undone: 1 label saved").waitFor();
    assert.deepEqual(await labelsOf("room-8"), []);
  }));

test("a label whose answer is lost can be sent again, and an Undo that fails can be repeated", async () => {
  const before = await labelBothClasses("room-9");
  await inRoom("room-9", async (page, proxy) => {
    proxy.faults.set(POST, lostAnswer);
    await mark(page, "Withdraw");
    await receipt(page, 0).getByText("Perhaps not withdrawn").waitFor();
    proxy.faults.clear();
    await press(page, 0, "Try again");
    await receipt(page, 0).getByText("Labels withdrawn").waitFor();
    proxy.faults.set(POST, lostRequest);
    await press(page, 0, "Undo");
    await receipt(page, 0).getByText("Not undone").waitFor();
    assert.deepEqual(await labelsOf("room-9"), []);
    proxy.faults.clear();
    await undo(page, 0);
    assert.deepEqual(await labelsOf("room-9"), before);
  });
});

test("a label that timed out after it had arrived is undone", () =>
  inRoom("room-10", async (page, proxy) => {
    proxy.faults.set(POST, unanswered);
    await labelNow(page, "occupied");
    await waitFor("the label to arrive", async () => (await labelsOf("room-10")).length === 1);
    await receipt(page, 0).getByText("Perhaps not saved").waitFor();
    proxy.faults.clear();
    await undo(page, 0);
    assert.deepEqual(await labelsOf("room-10"), []);
  }));

test("a label is not sent while what stands cannot be read, and earlier changes keep their Undo", () =>
  inRoom("room-11", async (page, proxy) => {
    await mark(page, "empty", [0.5, 0.8]);
    await receipt(page, 0).getByText("labels saved").waitFor();
    proxy.faults.set(/labels/, lostRequest);
    await labelNow(page, "occupied");
    await receipt(page, 0).getByText("Not saved", { exact: true }).waitFor();
    assert.equal(proxy.labels.length, 1);
    proxy.faults.clear();
    await press(page, 0, "Try again");
    await receipt(page, 0).getByText("1 label saved").waitFor();
    await undo(page, 1);
    assert.deepEqual(await classesIn("room-11"), ["occupied"]);
  }));
