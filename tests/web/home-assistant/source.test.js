// From an empty gateway to an automation, with Home Assistant as the source. Each test goes on from the one before.

import assert from "node:assert/strict";
import { statSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { card, inspect, launch, visit } from "../browser.js";
import { waitFor } from "../harness.js";
import { DAY, END, HOUR, meals, stretchesToMark } from "../kitchen.js";
import {
  ask,
  becomes,
  classShown,
  countPresses,
  decideEverySecond,
  entityShown,
  mark,
  middleOf,
  press,
  save,
  scoreShown,
  sensorRow,
  spanInView,
  startBareGateway,
  tickedNames,
  type,
} from "../set-up.js";
import { obstacle, startHomeAssistant, URL_OF_HOME_ASSISTANT } from "./instance.js";

const DAYS = 4;
const [TASK, ENTITY] = ["kitchen_occupied", "binary_sensor.home_kitchen_occupied"];

describe("with Home Assistant as the source", { skip: obstacle }, () => {
  /** @type {import("playwright-core").Browser} */
  let browser;
  /** @type {Awaited<ReturnType<typeof startHomeAssistant>>} */
  let home;
  /** @type {Awaited<ReturnType<typeof startBareGateway>>} */
  let gateway;
  before(async () => {
    browser = await launch();
    [home, gateway] = await Promise.all([startHomeAssistant(DAYS), startBareGateway()]);
  });
  after(() => browser.close());

  /** @param {string} fragment @param {(page: import("playwright-core").Page) => Promise<unknown>} use */
  const open = (fragment, use) => visit(browser, `${gateway.link}${fragment}`, use);

  /** Holds a reading that occurs nowhere else for some slots. @param {number} co2 */
  async function peak(co2) {
    await home.set("calm", { co2 });
    const untilMs = Date.now() + 2500;
    await waitFor("two slots to pass", async () => Date.now() > untilMs);
    await home.set("calm");
  }

  /** @param {number} co2 */
  const seePeak = (co2) =>
    waitFor(`${co2} ppm in the traces`, async () => {
      const { traces } = await gateway.api(`tasks/${TASK}/traces?from=${END}&to=${Math.ceil(Date.now() / 1000)}`);
      return traces.find((/** @type {Trace} */ it) => it.feature === "sensor.kitchen_co2").high.includes(co2);
    });

  test("a wrong token is refused, and nothing is written", () =>
    open("", async (page) => {
      const text = gateway.text();
      await type(page, "Address", URL_OF_HOME_ASSISTANT);
      await type(page, "Long-lived access token", "not-its-token");
      await press(page, "Connect");
      await card(page, "1. Source").getByRole("alert").getByText(/token/).waitFor();
      assert.equal(gateway.text(), text);
    }));

  test("an empty gateway gets to an automation that fires, and no file is edited", (context) =>
    open("", async (page) => {
      const presses = await countPresses(page);
      await type(page, "Address", `${URL_OF_HOME_ASSISTANT}/lovelace/0`);
      await type(page, "Long-lived access token", home.token);
      await press(page, "Connect");
      await press(page, "Give it Fogline's broker");
      await page.getByText("Home Assistant hears Fogline").waitFor();
      await ask(page, "Is the kitchen occupied?");
      await becomes(() => tickedNames(page), ["Kitchen CO2", "Kitchen light", "Kitchen motion", "Kitchen speaker"]);
      assert.match(await sensorRow(page, "Kitchen CO2").innerText(), /450 ppm/);
      assert.deepEqual([await sensorRow(page, "battery").count(), await sensorRow(page, "Office").count()], [1, 0]);
      await inspect(page, "set-up-home-assistant");
      await save(page, TASK);

      await waitFor("the past", async () => (await spanInView(page)).from < END - DAYS * DAY + HOUR);
      const { busy, calm } = stretchesToMark(DAYS);
      await mark(page, busy);
      await press(card(page, "Traces"), "no");
      await mark(page, calm);
      assert.ok((await scoreShown(page)) >= 80);
      const unmarked = meals(DAYS).filter((it) => !busy.some((other) => other.from === it.from));
      for (const meal of unmarked) {
        await becomes(() => classShown(page, "Decided", middleOf(meal)), "yes");
        await becomes(() => classShown(page, "Decided", meal.to + 1.5 * HOUR), "no");
      }
      assert.equal(await entityShown(page), ENTITY);
      await inspect(page, "traces-home-assistant");
      const { clicks, drags } = await presses();
      context.diagnostic(`From Home Assistant: ${clicks} clicks and ${drags} drags`);
      assert.ok(clicks === 6 && drags === 6);

      await decideEverySecond(page, TASK);
      await home.automate(ENTITY);
      await home.seeItFire(ENTITY, home.set);
    }));

  test("its token is in a file that only the gateway reads, and never comes back", () =>
    open("&setup", async (page) => {
      const files = readdirSync(gateway.folder, { recursive: true, encoding: "utf8" }).map((it) =>
        join(gateway.folder, it),
      );
      const holders = files.filter((it) => statSync(it).isFile() && readFileSync(it).includes(home.token));
      assert.deepEqual(
        holders.map((it) => [it === gateway.file, statSync(it).mode & 0o777]),
        [[false, 0o600]],
      );
      assert.ok(!JSON.stringify(await gateway.api("setup")).includes(home.token));
      await press(page, "Change");
      assert.equal(await page.getByLabel("Long-lived access token").inputValue(), "");
    }));

  test("it survives a restart of the gateway, and what it missed is filled in", async () => {
    await gateway.restart(async () => {
      await home.waitForState(ENTITY, "unavailable");
      await peak(1777);
    });
    await seePeak(1777);
    await home.seeItFire(ENTITY, home.set);
  });

  test("it survives a restart of Home Assistant, and what it missed is filled in", async () => {
    // Paused, so that it cannot be back before the reading is over.
    await home.restart(async () => gateway.signal("SIGSTOP"));
    await peak(1888).finally(() => gateway.signal("SIGCONT"));
    await seePeak(1888);
    await home.seeItFire(ENTITY, home.set);
  });

  /** Adds a task with a teacher, and sees that it has labelled the last meal. @param {string} question @param {string} task @param {string} teacher */
  const teachBy = (question, task, teacher) =>
    open("&setup", async (page) => {
      await ask(page, question);
      await sensorRow(page, /volume/i)
        .getByRole("checkbox")
        .check();
      await page.getByText("Teacher, period and rooms").click();
      await type(page, "Teacher", teacher);
      await save(page, task);
      const meal = meals(DAYS)[3 * DAYS - 1];
      await becomes(() => classShown(page, "Your labels", middleOf(meal)), "yes");
      await becomes(() => classShown(page, "Your labels", meal.from - HOUR), "no");
      assert.ok((await scoreShown(page)) >= 80);
      const lanes = await card(page, "Traces").locator(".trace").allInnerTexts();
      for (const lane of [
        /volume\s+0\.1 to 0\.6/i,
        /Kitchen speaker\s+\d states/,
        /Kitchen CO2\s+4\d\d to 1,0\d\d ppm/,
      ]) {
        assert.match(lanes.join("\n"), lane);
      }
    });

  test("an entity teaches from its past, and an attribute and a word are sensors", () =>
    teachBy("Is anyone in the kitchen?", "anyone_in_kitchen", "binary_sensor.borrowed_radar"));

  test("a calendar teaches from its past events", async () => {
    await home.addIntegration("local_calendar", { calendar_name: "Meals" });
    await home.waitForState("calendar.meals", "off");
    const events = meals(DAYS).map(({ from, to }) => {
      const [dtstart, dtend] = [from, to].map((time) => new Date(1000 * time).toISOString());
      return { type: "calendar/event/create", entity_id: "calendar.meals", event: { summary: "Meal", dtstart, dtend } };
    });
    await home.send(...events);
    await teachBy("Is there a meal in the kitchen?", "meal_in_kitchen", "calendar.meals");
  });
});
