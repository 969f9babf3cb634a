// From an empty gateway to an automation, by MQTT topics and by a recording, beside a Home Assistant that has a broker.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { card, inspect, launch, visit } from "../browser.js";
import { stretchesToMark } from "../kitchen.js";
import {
  ask,
  becomes,
  countPresses,
  decideEverySecond,
  entityShown,
  kitchenCsv,
  mark,
  press,
  save,
  scoreShown,
  startBareGateway,
  startMosquitto,
  teachLive,
  tickedNames,
  type,
} from "../set-up.js";
import { obstacle, startHomeAssistant, URL_OF_HOME_ASSISTANT } from "./instance.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {Awaited<ReturnType<typeof startBareGateway>>} Gateway */

const LOGIN = ["house", "a test's own"];

describe("beside a Home Assistant on Mosquitto", { skip: obstacle }, () => {
  /** @type {import("playwright-core").Browser} */
  let browser;
  /** @type {Awaited<ReturnType<typeof startHomeAssistant>>} */
  let home;
  /** @type {Awaited<ReturnType<typeof startMosquitto>>} */
  let broker;
  before(async () => {
    browser = await launch();
    [home, broker] = await Promise.all([startHomeAssistant(0), startMosquitto(LOGIN)]);
    await home.addIntegration("mqtt", {
      broker: "127.0.0.1",
      port: broker.port,
      username: LOGIN[0],
      password: LOGIN[1],
      other_settings: { set_client_cert: false, set_ca_cert: "off", transport: "tcp" },
    });
  });
  after(() => browser.close());

  /** @param {(page: Page, gateway: Gateway) => Promise<unknown>} use */
  async function fromEmpty(use) {
    const gateway = await startBareGateway();
    await visit(browser, gateway.link, (page) => use(page, gateway)).finally(gateway.stop);
  }

  /** @param {Page} page */
  async function logIn(page) {
    await type(page, "User name", LOGIN[0]);
    await type(page, "Password", LOGIN[1]);
    await press(page, "Join");
  }

  /** @param {Page} page */
  async function joinBroker(page) {
    await press(page, "MQTT topics");
    await press(page, "Use another broker");
    await type(page, "Broker", broker.url);
    await logIn(page);
    await page.getByText("The broker is").waitFor();
  }

  /** @param {Page} page @param {Gateway} gateway */
  async function seeItFireThroughRestarts(page, gateway) {
    const entity = await entityShown(page);
    await home.automate(entity);
    await home.seeItFire(entity, broker.setKitchen);
    await gateway.restart(() => home.waitForState(entity, "unavailable"));
    await home.restart();
    await home.seeItFire(entity, broker.setKitchen);
  }

  test("its broker is joined, and a login is asked for once that is refused", () =>
    fromEmpty(async (page, gateway) => {
      await type(page, "Address", URL_OF_HOME_ASSISTANT);
      await type(page, "Long-lived access token", home.token);
      await press(page, "Connect");
      await card(page, "1. Source").getByRole("alert").waitFor();
      assert.equal(await page.getByLabel("Broker", { exact: true }).inputValue(), broker.url);
      await inspect(page, "set-up-login");
      await logIn(page);
      await page.getByText("Home Assistant hears Fogline").waitFor();
      assert.ok(gateway.text().includes(broker.url) && !gateway.text().includes(LOGIN[1]));
    }));

  test("plain MQTT topics get to an automation that fires, through a restart of each", (context) =>
    fromEmpty(async (page, gateway) => {
      const presses = await countPresses(page);
      await joinBroker(page);
      await ask(page, "Is the kitchen in use?");
      await becomes(async () => (await tickedNames(page)).length, 3);
      await page.getByText("Teacher, period and rooms").click();
      await type(page, "Period in seconds", "1");
      await save(page, "kitchen_in_use");
      await teachLive(page, gateway.api, "kitchen_in_use", broker.setKitchen);
      const { clicks, drags } = await presses();
      context.diagnostic(`From MQTT topics: ${clicks} clicks and ${drags} drags, of which 2 clicks shorten the period`);
      await seeItFireThroughRestarts(page, gateway);
    }));

  test("an uploaded CSV gets to an automation that fires, through a restart of each", (context) =>
    fromEmpty(async (page, gateway) => {
      const presses = await countPresses(page);
      await joinBroker(page);
      await press(page, "A recording");
      const [chooser] = await Promise.all([
        page.waitForEvent("filechooser"),
        page.getByLabel("Recording", { exact: true }).click(),
      ]);
      await chooser.setFiles(kitchenCsv(3, false));
      await becomes(
        async () => /kitchen.air.co2$/.test(await page.getByLabel("Live sensor of CO2").inputValue()),
        true,
      );
      await ask(page, "Is someone cooking?");
      await save(page, "someone_cooking");
      const { busy, calm } = stretchesToMark(3);
      await mark(page, busy);
      await press(card(page, "Traces"), "no");
      await mark(page, calm);
      assert.ok((await scoreShown(page)) >= 80);
      const { clicks, drags } = await presses();
      context.diagnostic(`From a CSV: ${clicks} clicks and ${drags} drags`);
      await decideEverySecond(page, "someone_cooking");
      await seeItFireThroughRestarts(page, gateway);
    }));
});
