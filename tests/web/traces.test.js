// Labelling on the traces, moving through them, and the list of labels. Each test goes on from the one before.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { boxOf, card, inspect, launch, receipt } from "./browser.js";
import { nextRound } from "./gateway.js";
import { DAY, END, HOUR, meals, stretchesToMark } from "./kitchen.js";
import {
  becomes,
  classShown,
  dragOver,
  kitchenCsv,
  mark,
  middleOf,
  press,
  scoreShown,
  spanInView,
  startWithPast,
} from "./set-up.js";

/** @typedef {import("playwright-core").Page} Page */

const DAYS = 3;
const [browser, gateway] = await Promise.all([launch(), startWithPast(kitchenCsv(DAYS, false))]);
after(() => browser.close());
const { busy, calm } = stretchesToMark(DAYS);
const unmarked = meals(DAYS)[3];

/** Without the token, which labelling on loopback does not need. @param {Parameters<typeof gateway.open>[2]} use */
const open = (use) => gateway.open(browser, "task=kitchen", use);

/** @returns {Promise<Stretch[]>} */
const standing = async () => (await gateway.api(`tasks/kitchen/labels?from=${END - 5 * DAY}&to=${END}`)).labels;

/** @param {Page} page */
const hoursInView = async (page) => spanInView(page).then(({ from, to }) => Math.round((to - from) / HOUR));

test("each drag is a label, after which the decided band and the score are redrawn", () =>
  open(async (page) => {
    await card(page, "Traces").getByText("Mark three separate stretches").waitFor();
    assert.equal(await classShown(page, "Decided", middleOf(unmarked)), null);
    await mark(page, busy);
    await press(card(page, "Traces"), "no");
    await mark(page, calm);
    assert.ok((await scoreShown(page)) >= 80);
    await becomes(() => classShown(page, "Decided", middleOf(unmarked)), "yes");
    await becomes(() => classShown(page, "Decided", unmarked.from - HOUR), "no");
    assert.equal(await classShown(page, "Your labels", middleOf(unmarked)), null);
    const [labels, wanted] = [await standing(), [...busy, ...calm].sort((a, b) => a.from - b.from)];
    assert.deepEqual(
      labels.map((it) => it.class),
      ["yes", "no", "yes", "no", "yes", "no"],
    );
    // Two columns of 7 minutes.
    assert.ok(
      labels.every(
        (it, place) => Math.abs(it.from - wanted[place].from) <= 840 && Math.abs(it.to - wanted[place].to) <= 840,
      ),
    );
    await inspect(page, "traces");
  }));

test("a drag replaces or erases what stood, and Undo puts that back", () =>
  open(async (page) => {
    const before = await standing();
    await mark(page, [calm[0]]);
    await becomes(() => classShown(page, "Your labels", middleOf(calm[0])), "yes");
    await press(receipt(page, 0), "Undo");
    await becomes(() => classShown(page, "Your labels", middleOf(calm[0])), "no");
    await press(card(page, "Traces"), "erase");
    await dragOver(page, { from: busy[1].from - HOUR / 2, to: busy[1].to + HOUR / 2 });
    await becomes(() => classShown(page, "Your labels", middleOf(busy[1])), null);
    await press(receipt(page, 0), "Undo");
    await becomes(standing, before);
  }));

test("traces are not fetched while nothing changes", () =>
  open(async (page, proxy) => {
    await scoreShown(page);
    await card(page, "Traces").getByText("learning…").waitFor({ state: "detached" });
    await nextRound(page, proxy);
    let requests = 0;
    proxy.faults.set(/\/traces/, (forward) => (requests++, forward()));
    for (let round = 0; round < 2; round++) await nextRound(page, proxy);
    assert.equal(requests, 0);
    await press(page, "Zoom in");
    await becomes(() => hoursInView(page), 36);
    assert.equal(requests, 1);
  }));

test("buttons, the wheel, a drag and the keyboard zoom and pan, and the keyboard labels", () =>
  open(async (page) => {
    await becomes(() => hoursInView(page), 72);
    await press(page, "Zoom in");
    await press(page, "Later");
    await becomes(async () => Math.round((END - (await spanInView(page)).from) / HOUR), 36);
    const chart = page.getByRole("slider", { name: "Traces" });
    await chart.hover();
    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -200);
    await page.keyboard.up("Control");
    await becomes(async () => (await hoursInView(page)) < 30, true);
    await press(page, "Latest");
    await becomes(() => hoursInView(page), 72);
    await press(card(page, "Traces"), "zoom");
    await dragOver(page, { from: unmarked.from - 5 * HOUR, to: unmarked.from + 3 * HOUR });
    await becomes(() => hoursInView(page), 8);

    await press(card(page, "Traces"), "yes");
    await chart.focus();
    await page.keyboard.press("+");
    await becomes(() => hoursInView(page), 4);
    const [{ from }, before] = [await spanInView(page), await standing()];
    for (const key of ["Home", "Shift+PageDown", "Enter"]) await page.keyboard.press(key);
    await receipt(page, 0).getByText("11 labels saved").waitFor();
    assert.equal(await classShown(page, "Your labels", from - 60), null);
    assert.ok((await standing()).some((it) => it.from === from && it.to === from + 660 && it.class === "yes"));
    await press(receipt(page, 0), "Undo");
    await becomes(standing, before);
  }));

test("labels are listed, and one is edited and another removed", () =>
  open(async (page) => {
    const [before, items] = [await standing(), card(page, "Labels").getByRole("listitem")];
    await becomes(() => items.locator("b").allInnerTexts(), before.map((it) => it.class).reverse());
    await items.first().getByRole("button", { name: "Edit" }).click();
    const dialog = page.getByRole("dialog");
    /** @param {string} end @param {number} minutes */
    const move = async (end, minutes) => {
      const input = dialog.getByLabel(end, { exact: true });
      await input.fill(
        new Date(Date.parse(`${await input.inputValue()}Z`) + 60000 * minutes).toISOString().slice(0, 16),
      );
    };
    await move("From", 600);
    await press(dialog, "Save");
    await dialog.getByText("It must end after it begins.").waitFor();
    await move("From", -590);
    await move("To", 5);
    await dialog.getByLabel("Class").selectOption("yes");
    await inspect(page, "label-dialog");
    await press(dialog, "Save");
    const edited = { from: before[5].from + 600, to: before[5].to + 300, class: "yes" };
    await becomes(standing, [...before.slice(0, 5), edited]);

    await press(card(page, "Your changes"), "Hide");
    await items.last().getByRole("button", { name: "Remove" }).click();
    await becomes(standing, [...before.slice(1, 5), edited]);
    await becomes(() => items.count(), 5);
    const [chart, { from, to }] = [page.getByRole("slider", { name: "Traces" }), await spanInView(page)];
    await chart.click({
      position: { x: ((await boxOf(chart)).width * (middleOf(before[1]) - from)) / (to - from), y: 20 },
    });
    await press(dialog, "Remove");
    await becomes(standing, [...before.slice(2, 5), edited]);
  }));
