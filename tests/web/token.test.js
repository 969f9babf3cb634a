// Links that carry a token, and signing out.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { card, launch, receipt } from "./browser.js";
import { fleetTask, readings } from "./fleet.js";
import { nextRound, startGateway } from "./gateway.js";

const [TOKEN, OLD_TOKEN] = ["0123456789abcdef", "fedcba9876543210"];
const [browser, { open, agent }] = await Promise.all([launch(), startGateway(fleetTask("rooms"), TOKEN)]);
after(() => browser.close());
for (const device of ["bridge", "door-pi"]) agent(device, readings);

/** @param {import("playwright-core").Page} page */
const signInCard = (page) => card(page, "This gateway needs its token");

test("a link with an old token does not replace a good one", () =>
  open(browser, `token=${TOKEN}`, async (page, proxy) => {
    await card(page, "Devices").waitFor();
    await page.goto(`${proxy.url}#token=${OLD_TOKEN}&task=rooms`);
    await card(page, "Timeline").or(signInCard(page)).waitFor();
    assert.deepEqual([await signInCard(page).count(), page.url().includes("token")], [0, false]);
    await page.goto("about:blank");
    await page.goto(`${proxy.url}#token=${OLD_TOKEN}`);
    await card(page, "Devices").or(signInCard(page)).waitFor();
    assert.equal(await signInCard(page).count(), 0);
  }));

test("a link with an old token says so where there is no good one", () =>
  open(browser, `token=${OLD_TOKEN}`, (page) => page.getByText("The link's token is old or wrong").waitFor()));

test("signing out closes the dialog and drops the receipts, in other tabs too", () =>
  open(browser, `token=${TOKEN}&task=rooms`, async (page, proxy) => {
    await card(page, "Summary").getByRole("button", { name: "occupied" }).click();
    await page.getByRole("button", { name: "See the votes" }).click();
    await page.getByRole("dialog").getByText("In truth it was").waitFor();
    const other = await page.context().newPage();
    await other.goto(proxy.url);
    await other.getByRole("button", { name: "Sign out" }).click();
    await signInCard(other).waitFor();
    await other.close();
    await signInCard(page).waitFor();
    assert.deepEqual([await page.locator("dialog[open]").count(), await page.locator("dialog").textContent()], [0, ""]);

    await page.getByLabel("Token", { exact: true }).fill(TOKEN);
    await page.keyboard.press("Enter");
    await nextRound(page, proxy);
    assert.deepEqual([await card(page, "Timeline").count(), await receipt(page, 0).count()], [1, 0]);
  }));
