// A label goes to the room and the time that the user saw.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { boxOf, card, launch, PHONE, receipt } from "./browser.js";
import { ROOMS, startFleet } from "./fleet.js";
import { nextRound } from "./gateway.js";
import { waitFor } from "./harness.js";
import { delayed, held } from "./proxy.js";

const [browser, { api, open, label }] = await Promise.all([launch(), startFleet()]);
after(() => browser.close());

// Each room that has been taught has at least one stretch to suggest.
for (const room of ROOMS.slice(6)) {
  await label(room, [7, 6], "empty");
  await label(room, [5, 3], "occupied");
}
await waitFor("suggestions", async () => (await api("tasks/rooms")).moments.length === 6);

/** The rooms or times that labels were sent for. @param {Label[]} labels */
const targets = (labels) => [...new Set(labels.map(({ by, key, from, to }) => `${by} ${key ?? [from, to]}`))];

test("with 400 ms of delay, a label right after choosing another room goes to that room", () =>
  open(browser, "task=rooms&by=room-1", async (page, proxy) => {
    await card(page, "Timeline").waitFor();
    proxy.faults.set(/\/api\//, delayed(400));
    await page.getByRole("combobox").selectOption("room-2");
    await card(page, "Summary").getByRole("button", { name: "occupied" }).click({ force: true });
    assert.equal((await waitFor("the label", async () => proxy.labels[0])).by, "room-2");
  }));

test("the last room's timeline takes no label while the chosen room is loading", () =>
  open(browser, "task=rooms&by=room-3", async (page, proxy) => {
    await page.getByRole("slider", { name: "Traces" }).waitFor();
    const { fault, release } = held();
    proxy.faults.set(/\/api\/tasks\/rooms\?by=room-4/, fault);
    await page.getByRole("combobox").selectOption("room-4");
    const chart = page.locator('.brush.picks[aria-label="Timeline"]');
    await chart.scrollIntoViewIfNeeded();
    const { x, y, width, height } = await boxOf(chart);
    await page.mouse.move(x + 0.6 * width, y + height / 2);
    await page.mouse.down();
    await page.mouse.move(x + 0.8 * width, y + height / 2, { steps: 3 });
    await page.mouse.up();
    assert.equal(await page.locator("dialog[open]").count(), 0);
    release();
    await card(page, "Timeline").getByText("Of room-4").waitFor();
  }));

for (const [device, options] of Object.entries({ desktop: {}, phone: { viewport: PHONE, hasTouch: true } })) {
  test(`"Worth a label" holds still on a ${device}, so two clicks on one spot label one thing`, () =>
    open(
      browser,
      "task=rooms&by=room-5",
      async (page, proxy) => {
        const rows = card(page, "Worth a label").getByRole("listitem");
        const button = rows.nth(1).getByRole("button", { name: "occupied" });
        await button.evaluate((it) => it.scrollIntoView({ block: "center" }));
        await button.hover();
        const [texts, box] = [await rows.allInnerTexts(), await boxOf(button)];
        const click = () => page.mouse.click(box.x + box.width / 2, box.y + box.height / 2);
        await click();
        await waitFor("the label", async () => proxy.labels[0]);
        await nextRound(page, proxy);
        await click();
        await nextRound(page, proxy);
        assert.equal(targets(proxy.labels).length, 1);
        assert.ok(texts[1].includes(`· ${proxy.labels[0].by}\n`), texts[1]);
        assert.deepEqual(await rows.allInnerTexts(), texts);
        assert.ok(Math.abs((await boxOf(button)).y - box.y) < 2);
        assert.equal(await button.getAttribute("aria-pressed"), "true");

        await receipt(page, 0).getByRole("button", { name: "Undo" }).click();
        await rows.nth(1).getByRole("button", { name: "occupied", pressed: false }).waitFor();
        await card(page, "Worth a label").getByRole("button", { name: "Refresh" }).click();
        await waitFor("other suggestions", async () => String(await rows.allInnerTexts()) !== String(texts));
      },
      options,
    ));
}

test("a slow answer does not replace the decision that was opened after it", () =>
  open(browser, "task=rooms&by=room-6", async (page, proxy) => {
    const { fault, release } = held();
    await card(page, "Timeline").waitFor();
    proxy.faults.set(/\/decisions\//, fault);
    await page.getByRole("button", { name: "See the votes" }).click();
    await page.getByRole("dialog").getByText("Loading…").waitFor();
    await page.keyboard.press("Escape");
    await page.getByRole("slider", { name: "Timeline" }).focus();
    for (const key of ["End", "Shift+PageUp", "Enter"]) await page.keyboard.press(key);
    release();
    await nextRound(page, proxy);
    assert.match(await page.getByRole("dialog").getByRole("heading").innerText(), /^Label .* of room-6$/);
  }));
