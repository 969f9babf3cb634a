// Setting up without Home Assistant: the token, the other sources, and changing what was set up.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { card, inspect, launch, visit } from "./browser.js";
import { AGENT, start, waitFor, write } from "./harness.js";
import { END, meals } from "./kitchen.js";
import { startProxy } from "./proxy.js";
import {
  ask,
  becomes,
  classShown,
  kitchenCsv,
  middleOf,
  onFreePorts,
  press,
  publisherOn,
  save,
  scoreShown,
  sensorRow,
  startBareGateway,
  startMosquitto,
  tickedNames,
  type,
} from "./set-up.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {Awaited<ReturnType<typeof startBareGateway>> & ReturnType<typeof publisherOn> & { port: number }} Gateway */

const MARKUP = "<img src=x onerror=alert(1)>";
const browser = await launch();
after(() => browser.close());

const TASK = `
# Whether to run the fan.
[tasks.cooking]
kind = "fusion"
classes = ["no", "yes"]
period = "60s" # as the sensors report
wait = "3s"
sites.air = { device = "pi", features = ["kitchen_co2"] } # by the window
sites.pir = { device = "pi", features = ["kitchen_motion"] }
`;

/** @param {string} tasks TOML. @param {string} fragment @param {(page: Page, gateway: Gateway) => Promise<unknown>} use */
async function withGateway(tasks, fragment, use) {
  const { text, broker } = await onFreePorts();
  const gateway = { ...(await startBareGateway(text + tasks)), ...publisherOn(broker), port: broker };
  const url = `${gateway.url}#${fragment.replace("TOKEN", gateway.token)}`;
  await visit(browser, url, (page) => use(page, gateway)).finally(gateway.stop);
}

/** @param {Gateway} gateway @returns {Promise<TaskSettings[]>} */
const tasksOf = async (gateway) => (await gateway.api("setup")).tasks;

/** @param {TaskSettings} task */
const sensorsOf = ({ sensors }) => sensors.map((it) => `${it.device} ${it.feature}`).sort();

test("the set-up asks for the token and says where it is, and viewing needs none", () =>
  withGateway(TASK, "task=cooking", async (page, gateway) => {
    await card(page, "Timeline").waitFor();
    await page.getByRole("link", { name: "Edit", exact: true }).click();
    const form = card(page, "Setting up needs the token");
    await form.getByText("http.token").waitFor();
    await type(form, "Token", "0123456789abcdef");
    await press(form, "Sign in");
    await form.getByText("That is not the token.").waitFor();
    await inspect(page, "set-up-token");
    const body = JSON.stringify({ revision: (await gateway.api("setup")).revision });
    const init = { method: "DELETE", headers: { "Content-Type": "application/json" }, body };
    assert.equal((await fetch(`${gateway.url}api/setup/tasks/cooking`, init)).status, 401);

    await type(form, "Token", gateway.token);
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "Edit cooking" }).waitFor();
    await page.goto(`${gateway.url}#token=0123456789abcdef&setup`);
    await card(page, "Tasks").waitFor();
    await press(page, "Sign out");
    await form.waitFor();
    assert.ok(gateway.text().endsWith(TASK));
  }));

test("an empty gateway opens on the set-up, under a prefix too, and topics are listed as they are heard", () =>
  withGateway("", "", async (page, gateway) => {
    await card(page, "Setting up needs the token").waitFor();
    const proxy = await startProxy(gateway.url, "/ingress/a1");
    after(proxy.close);
    await page.goto(`${proxy.url}#token=${gateway.token}`);
    await card(page, "1. Source").waitFor();
    await inspect(page, "set-up-empty");
    await press(page, "MQTT topics");
    await ask(page, "Is the Kitchen #1/2 + $ busy?");
    await press(page, "Create");
    await page.getByRole("alert").getByText("Tick at least one sensor.").waitFor();

    await gateway.publish("house/hall/air", { co2: 500, [MARKUP]: 1 });
    await sensorRow(page, MARKUP).waitFor();
    assert.deepEqual(await tickedNames(page), []);
    await gateway.setKitchen("busy");
    await becomes(async () => (await tickedNames(page)).length, 3);
    await sensorRow(page, /light/i).getByRole("checkbox").uncheck();
    await type(page, "Search", "hall img");
    await becomes(() => card(page, "3. Sensors").getByRole("listitem").count(), 1);
    await sensorRow(page, MARKUP).getByRole("checkbox").check();
    await type(page, "Search", "");
    await page.getByText("Teacher, period and rooms").click();
    await type(page, "Period in seconds", "0.5");
    await inspect(page, "set-up-topics");
    await save(page, "kitchen_1_2_busy");

    const features = [`house/hall/air#${MARKUP}`, "house/kitchen/air#co2", "house/kitchen/pir#motion"];
    assert.deepEqual(
      sensorsOf((await tasksOf(gateway))[0]),
      features.map((it) => `gateway ${it}`),
    );
    await waitFor("the readings", async () => {
      await gateway.setKitchen("busy");
      return (await card(page, "Traces").getByText("1,050").count()) > 0;
    });
    await card(page, "Traces").getByText(MARKUP).waitFor();
    assert.equal(await page.locator(".app img").count(), 0);
    const usage = await card(page, "Use it").locator("code").allInnerTexts();
    assert.deepEqual(usage, ["binary_sensor.home_kitchen_1_2_busy", "fogline/home/decisions/kitchen_1_2_busy"]);
  }));

test("another broker is joined, its password is never shown again, and rooms share a task", () =>
  withGateway("", "token=TOKEN", async (page, gateway) => {
    const broker = await startMosquitto(["house", "a test's own"]);
    await broker.publish("house/office/air", { co2: 777 });
    await press(page, "MQTT topics");
    await press(page, "Use another broker");
    await type(page, "Broker", `127.0.0.1:${broker.port}`);
    await type(page, "User name", "house");
    await type(page, "Password", "wrong");
    await press(page, "Join");
    await card(page, "1. Source").getByRole("alert").waitFor();
    await type(page, "Password", "a test's own");
    await press(page, "Join");
    await press(page, "Use another broker");
    const values = ["Broker", "User name", "Password"].map((it) => page.getByLabel(it, { exact: true }).inputValue());
    assert.deepEqual(await Promise.all(values), [broker.url, "house", ""]);
    assert.doesNotMatch(gateway.text(), /a test's own/);

    await ask(page, "Is it stuffy?");
    await becomes(() => sensorRow(page, /co2/i).count(), 2);
    await sensorRow(page, /co2/i).filter({ hasText: "kitchen" }).getByRole("checkbox").check();
    await page.getByText("Teacher, period and rooms").click();
    await type(page, "Period in seconds", "0.5");
    await type(page, "Rooms", "kitchen, office, attic");
    await page.getByText("not found for attic").waitFor();
    await type(page, "Rooms", "kitchen, office");
    await save(page, "stuffy");
    assert.deepEqual(sensorsOf((await tasksOf(gateway))[0]), ["gateway house/{each}/air#co2"]);
    await waitFor("the office's readings", async () => {
      await broker.publish("house/office/air", { co2: 777 });
      return (await gateway.api("tasks/stuffy/traces?by=office")).traces[0].high.includes(777);
    });
  }));

test("an agent's sensors and a topic make one task", () =>
  withGateway("", "token=TOKEN", async (page, gateway) => {
    await press(page, "An agent");
    const command = (await card(page, "1. Source").locator("pre").innerText()).split("\n")[1].split(" ");
    const config = write("device.toml", '[inputs.scale]\nmqtt = "scale"\nfeatures.seat_kg = "kg"\n');
    start(AGENT, ...command.slice(1).map((it) => (it === "device.toml" ? config : it)));
    await sensorRow(page, "seat_kg").getByRole("checkbox").check();
    await inspect(page, "set-up-agent");
    await press(page, "MQTT topics");
    await gateway.publish("desk/air", { co2: 500 });
    await sensorRow(page, /co2/i).getByRole("checkbox").check();
    await ask(page, "Working?");
    await page.keyboard.press("Enter");
    await card(page, "Use it").waitFor();
    assert.deepEqual(sensorsOf((await tasksOf(gateway))[0]), ["gateway desk/air#co2", "pi-1 seat_kg"]);
  }));

test("a recording gives its past and its labels, and a column without a live sensor belongs to an agent", () =>
  withGateway("", "token=TOKEN", async (page, gateway) => {
    await press(page, "A recording");
    await gateway.publish("house/kitchen/air", { co2: 500 });
    await page.getByLabel("Recording", { exact: true }).setInputFiles(kitchenCsv(2, true));
    await becomes(() => page.getByLabel("Live sensor of CO2").inputValue(), "house/kitchen/air#co2");
    assert.deepEqual(
      [await page.getByLabel("Class 1").inputValue(), await page.getByLabel("Class 2").inputValue()],
      ["empty", "occupied"],
    );
    await page.getByRole("checkbox", { name: "light", exact: true }).uncheck();
    await ask(page, "Is the kitchen occupied?");
    await press(page, "Create");
    await page.getByRole("alert").getByText('Choose a live sensor for "motion", or name the agent').waitFor();
    await page.getByLabel("Agent", { exact: true }).fill("pi");
    await inspect(page, "set-up-recording");
    await save(page, "kitchen_occupied");
    assert.deepEqual(sensorsOf((await tasksOf(gateway))[0]), ["gateway house/kitchen/air#co2", "pi motion"]);
    assert.ok((await scoreShown(page)) >= 80);
    await becomes(() => classShown(page, "Your labels", middleOf(meals(2)[2])), "occupied");

    await page.getByRole("link", { name: "Edit", exact: true }).click();
    await type(page, "Class 2", "in use");
    await save(page, "kitchen_occupied");
    for (const band of /** @type {const} */ (["Your labels", "Decided"])) {
      await becomes(() => classShown(page, band, middleOf(meals(2)[2])), "in use");
    }
  }));

test("a recording that can be read in two ways asks for the setting", () =>
  withGateway("", "token=TOKEN", async (page) => {
    const year = new Date(1000 * END).getFullYear() - 1;
    const rows = Array.from({ length: 50 }, (_, row) => `03/04/${year} 10:${10 + row},${400 + 7 * row}`);
    await press(page, "A recording");
    await page
      .getByLabel("Recording", { exact: true })
      .setInputFiles(write("dates.csv", ["time,co2", ...rows].join("\n")));
    await page
      .getByRole("alert")
      .getByText(/dates\.csv.*date_order/)
      .waitFor();
    await page.getByLabel("Order of dates").selectOption("dmy");
    await page.getByText(/has 50 rows, 60 s apart, Apr 3/).waitFor();
    assert.equal(await page.locator(".failure").count(), 0);
  }));

test("sensors, classes and rooms are changed, and a task is removed, with the file's comments kept", () =>
  withGateway(TASK, "token=TOKEN&setup", async (page, gateway) => {
    const edit = () => page.getByRole("link", { name: /^Edit/ }).click();
    await card(page, "Tasks").waitFor();
    await inspect(page, "set-up-tasks");
    await edit();
    await sensorRow(page, "kitchen_motion").getByRole("checkbox").uncheck();
    await press(page, "Add a class");
    await type(page, "Class 3", MARKUP);
    await type(page, "Rooms", "kitchen, office");
    await inspect(page, "set-up-edit");
    await save(page, "cooking");
    let [task] = await tasksOf(gateway);
    assert.deepEqual(
      [task.classes, task.rooms, sensorsOf(task)],
      [["no", "yes", MARKUP], ["kitchen", "office"], ["pi {each}_co2"]],
    );

    await edit();
    await press(page, "Remove class 3");
    await type(page, "Rooms", "");
    await save(page, "cooking");
    [task] = await tasksOf(gateway);
    assert.deepEqual([task.classes, task.rooms ?? [], sensorsOf(task)], [["no", "yes"], [], ["pi kitchen_co2"]]);
    for (const kept of [
      "# Our house.",
      "# for the tablet",
      "# Whether to run the fan.",
      'period = "60s" # as the sensors report',
      'wait = "3s"',
    ]) {
      assert.ok(gateway.text().includes(kept), kept);
    }

    await page.getByRole("link", { name: "Set up" }).click();
    await press(page, "Remove cooking");
    await press(page.getByRole("dialog"), "Remove");
    await card(page, "Tasks").waitFor({ state: "detached" });
    await becomes(async () => (await gateway.api("status")).tasks, []);
    assert.match(gateway.text(), /^# Our house\.[^]*# for the tablet/);
  }));

test("an edit by hand and an edit in the page do not overwrite each other", () =>
  withGateway(TASK, "token=TOKEN&setup=cooking", async (page, gateway) => {
    await type(page, "Class 2", "frying");
    const byHand = gateway.text().replace('"60s"', '"30s"').replace('["kitchen_motion"]', '["kitchen_motion", "hob"]');
    writeFileSync(gateway.file, byHand);
    await press(page, "Save");
    await page.getByRole("alert").getByText("The file was changed meanwhile").waitFor();
    assert.equal(gateway.text(), byHand);
    const values = ["Class 2", "Period in seconds"].map((it) => page.getByLabel(it, { exact: true }).inputValue());
    assert.deepEqual(await Promise.all(values), ["frying", "30"]);
    await save(page, "cooking");
    const [task] = await tasksOf(gateway);
    assert.deepEqual(
      [task.classes, task.period_s, sensorsOf(task)],
      [["no", "frying"], 30, ["pi hob", "pi kitchen_co2", "pi kitchen_motion"]],
    );
    assert.match(gateway.text(), /# by the window/);

    await page.getByRole("link", { name: "Set up" }).click();
    writeFileSync(gateway.file, `${gateway.text()}\n[unfinished`);
    await page
      .getByRole("alert")
      .getByText(/until the file is put right.*deployment\.toml:\d+/)
      .waitFor();
  }));
