// A real Home Assistant, with a kitchen and an office whose sensors the test sets.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { start, stop, waitFor, write } from "../harness.js";
import { past, USUAL } from "../kitchen.js";

const INSTALL = process.env.FOGLINE_HOME_ASSISTANT ?? "";
const HELPER = fileURLToPath(new URL("helper.py", import.meta.url));
export const URL_OF_HOME_ASSISTANT = "http://127.0.0.1:8123";

/** Why Home Assistant cannot be run here, for a test's `skip`. */
export const obstacle = !existsSync(join(INSTALL, "bin/hass"))
  ? "Home Assistant is not installed: see tests/web/home-assistant/install"
  : Object.values(networkInterfaces()).some((addresses) => addresses?.some((it) => !it.internal)) &&
    "Home Assistant is run only in a network that has nothing but loopback, and `unshare --net` has not made one";
assert.ok(!(obstacle && process.env.CI), String(obstacle));

/** @typedef {import("../kitchen.js").Readings & { isBusy: boolean }} Moment */

/** @type {{ id: string, name: string, area?: string, keys?: object, state: (it: Moment) => unknown, attributes?: (it: Moment) => object }[]} */
const ENTITIES = [
  {
    id: "sensor.kitchen_co2",
    name: "Kitchen CO2",
    area: "kitchen",
    keys: { unit_of_measurement: "ppm", device_class: "carbon_dioxide" },
    state: (it) => it.co2,
  },
  {
    id: "sensor.kitchen_light",
    name: "Kitchen light",
    area: "kitchen",
    keys: { unit_of_measurement: "lx", device_class: "illuminance" },
    state: (it) => it.light,
  },
  {
    id: "binary_sensor.kitchen_motion",
    name: "Kitchen motion",
    area: "kitchen",
    keys: { device_class: "motion" },
    state: (it) => (it.motion ? "on" : "off"),
  },
  {
    id: "sensor.kitchen_speaker",
    name: "Kitchen speaker",
    area: "kitchen",
    state: (it) => it.speaker,
    attributes: ({ volume }) => ({ volume }),
  },
  {
    id: "sensor.kitchen_motion_battery",
    name: "Kitchen motion battery",
    area: "kitchen",
    keys: { unit_of_measurement: "%", device_class: "battery" },
    state: () => 87,
  },
  {
    id: "sensor.office_co2",
    name: "Office CO2",
    area: "office",
    keys: { unit_of_measurement: "ppm", device_class: "carbon_dioxide" },
    state: () => 510,
  },
  { id: "binary_sensor.borrowed_radar", name: "Borrowed radar", state: (it) => (it.isBusy ? "on" : "off") },
];

/** The entities take their states from an event, and keep them through a restart. */
function configuration() {
  const fromEvent = (/** @type {string} */ id, /** @type {string} */ path) =>
    `{{ trigger.event.data['${id}'].${path} }}`;
  const platform = (/** @type {string} */ domain) =>
    ENTITIES.filter((it) => it.id.startsWith(`${domain}.`)).map(({ id, name, keys, attributes }) => ({
      name,
      unique_id: id,
      state: fromEvent(id, "state"),
      ...keys,
      ...(attributes && { attributes: { volume: fromEvent(id, "volume") } }),
    }));
  const template = {
    triggers: [{ trigger: "event", event_type: "readings" }],
    sensor: platform("sensor"),
    binary_sensor: platform("binary_sensor"),
  };
  const keys = {
    // So that its own pages, which no test opens, need not be installed.
    frontend: { development_repo: dirname(write("home-assistant/frontend/empty", "")) },
    recorder: {},
    history: {},
    template: [template],
    counter: { fired: {} },
  };
  const lines = Object.entries(keys).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
  return [...lines, "automation: !include automations.yaml"].join("\n");
}

/** @param {unknown[]} input @param {string[]} flags */
async function helper(input, ...flags) {
  const run = promisify(execFile)(join(INSTALL, "bin/python"), [HELPER, ...flags]);
  run.child.stdin?.end(JSON.stringify(input));
  return JSON.parse((await run).stdout);
}

/** The recorder's rows for the last days. @param {number} days */
function changesOf(days) {
  const moments = past(days, 300);
  return ENTITIES.flatMap(({ id, name, keys, state, attributes }) => {
    const rows = moments.map((it) => [
      id,
      String(state(it)),
      { friendly_name: name, ...keys, ...attributes?.(it) },
      it.time,
    ]);
    const texts = rows.map((row) => JSON.stringify(row.slice(0, 3)));
    return rows.filter((_, place) => texts[place] !== texts[place - 1]);
  });
}

/** @param {number} days How much past its recorder has. */
export async function startHomeAssistant(days) {
  write("home-assistant/automations.yaml", "[]");
  const folder = dirname(write("home-assistant/configuration.yaml", configuration()));
  const launch = () => start(join(INSTALL, "bin/hass"), "--config", folder, "--skip-pip");
  let [child, token] = [launch(), ""];

  /** @param {string} path @param {object} [body] */
  async function api(path, body) {
    const headers = { ...(token && { Authorization: `Bearer ${token}` }) };
    const init = { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) };
    const response = await fetch(`${URL_OF_HOME_ASSISTANT}/api/${path}`, init);
    assert.ok(response.ok, `${path}: ${response.status} ${response.ok || (await response.text())}`);
    return response.json();
  }
  const send = (/** @type {object[]} */ ...commands) => helper(commands, "send", URL_OF_HOME_ASSISTANT, token);
  const running = () => waitFor("Home Assistant", async () => (await api("config")).state === "RUNNING");
  const stateOf = async (/** @type {string} */ entity) => (await api(`states/${entity}`)).state;

  /** @param {() => Promise<unknown>} [meanwhile] */
  async function restart(meanwhile) {
    await stop(child);
    await meanwhile?.();
    child = launch();
    await running();
  }

  /** @param {"busy" | "calm"} usual @param {Partial<Moment>} others */
  async function set(usual, others = {}) {
    const moment = { ...USUAL[usual], isBusy: usual === "busy", ...others };
    await api(
      "events/readings",
      Object.fromEntries(ENTITIES.map((it) => [it.id, { state: it.state(moment), ...it.attributes?.(moment) }])),
    );
    await waitFor("the new readings", async () => (await stateOf("sensor.kitchen_co2")) === String(moment.co2));
  }

  /** Adds an integration that has one step. @param {string} handler @param {object} answers */
  async function addIntegration(handler, answers) {
    const { flow_id } = await api("config/config_entries/flow", { handler });
    const result = await api(`config/config_entries/flow/${flow_id}`, answers);
    assert.equal(result.type, "create_entry", JSON.stringify(result));
  }

  const client_id = `${URL_OF_HOME_ASSISTANT}/`;
  await waitFor("Home Assistant's first start", () => api("onboarding"));
  const user = { client_id, name: "Ada", username: "ada", password: "a test's own", language: "en" };
  const { auth_code: code } = await api("onboarding/users", user);
  const grant = new URLSearchParams({ grant_type: "authorization_code", client_id, code });
  token = (await (await fetch(`${URL_OF_HOME_ASSISTANT}/auth/token`, { method: "POST", body: grant })).json())
    .access_token;
  await running();
  // Its first start has made the area "kitchen".
  [token] = await send(
    { type: "auth/long_lived_access_token", client_name: "Fogline", lifespan: 1 },
    { type: "config/area_registry/create", name: "Office" },
    ...ENTITIES.flatMap(({ id, area }) =>
      area ? [{ type: "config/entity_registry/update", entity_id: id, area_id: area }] : [],
    ),
  );
  await set("calm");
  if (days > 0) await restart(() => helper(changesOf(days), "record", join(folder, "home-assistant_v2.db")));

  /** @param {string} entity @param {string} state */
  const waitForState = (entity, state) =>
    waitFor(`${entity} to be ${state}`, async () => (await stateOf(entity)) === state);

  return {
    token,
    api,
    send,
    set,
    restart,
    addIntegration,
    waitForState,
    /** Makes an automation that counts how often an entity goes from off to on. @param {string} entity */
    async automate(entity) {
      const triggers = [{ trigger: "state", entity_id: entity, from: "off", to: "on" }];
      const actions = [{ action: "counter.increment", target: { entity_id: "counter.fired" } }];
      const alias = entity.split(".")[1];
      await api(`config/automation/config/${alias}`, { alias, triggers, actions });
      await waitForState(`automation.${alias}`, "on");
    },
    /** Sees that the automation fires when the kitchen gets busy. @param {string} entity @param {(usual: "busy" | "calm") => Promise<unknown>} setKitchen */
    async seeItFire(entity, setKitchen) {
      await setKitchen("calm");
      await waitForState(entity, "off");
      const before = Number(await stateOf("counter.fired"));
      await setKitchen("busy");
      await waitFor("the automation to fire", async () => Number(await stateOf("counter.fired")) > before);
    },
  };
}
