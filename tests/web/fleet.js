// A fleet of twelve rooms, whose names sort differently as text and as numbers. All have the site `door` in common.

import { startGateway } from "./gateway.js";
import { seededRandom, waitFor, write } from "./harness.js";

export const ROOMS = Array.from({ length: 12 }, (_, place) => `room-${place + 1}`);
export const PERIOD_S = 0.1;
export const SLOW_PERIOD_S = 8;

const random = seededRandom();
const columns = [...ROOMS.map((room) => `${room}_co2`), "door"];
const rows = Array.from({ length: 200 }, (_, row) => [
  ...columns.map(() => (400 + 400 * random()).toFixed(0)),
  Math.floor(row / 5),
]);
export const readings = write("fleet.csv", [[...columns, "serial"], ...rows].map((row) => row.join(",")).join("\n"));

/** @param {string} name @param {string} keys */
export const fleetTask = (name, keys = "") => `
[tasks.${name}]
kind = "fusion"
classes = ["empty", "occupied"]
period = "${1000 * PERIOD_S}ms"
wait = "1s"
each = ${JSON.stringify(ROOMS)}
common = ["door"]
sites.air = { features = ["{each}_co2"], device = "bridge" }
sites.door = { features = ["door"], device = "door-pi" }
${keys}
`;

/** A task of one room, whose slots last long enough to act within one. */
export const SLOW_TASK = `
[tasks.slow]
kind = "fusion"
classes = ["shut", "open"]
period = "${SLOW_PERIOD_S}s"
sites.air = { features = ["room-1_co2"], device = "bridge" }
`;

/** Starts a gateway and some devices, and waits until the task `rooms` has a past to label. */
export async function startFleet(tasks = fleetTask("rooms"), devices = ["bridge", "door-pi"]) {
  const gateway = await startGateway(tasks);
  const agents = new Map(devices.map((device) => [device, gateway.agent(device, readings)]));
  await waitFor("seven seconds of records", async () => {
    const status = await gateway.api("status");
    const since = status.tasks.find((/** @type {Task} */ it) => it.name === "rooms").labellable_from_s;
    return since !== null && status.time_s - since > 7;
  });
  /** Labels the whole seconds between so many seconds ago. @param {string} by @param {number[]} ago @param {string} name */
  async function label(by, [from, to], name, task = "rooms") {
    const now = Math.floor((await gateway.api("status")).time_s);
    const stretch = { from: now - from, to: now - to, class: name };
    await gateway.api(`labels/${task}`, { by, ...stretch });
    return stretch;
  }
  /** All that stand in a room. @param {string} by @returns {Promise<Stretch[]>} */
  const labelsOf = async (by) => (await gateway.api(`tasks/rooms/labels?by=${by}&from=0&to=4000000000`)).labels;
  return { ...gateway, agents, label, labelsOf };
}
