// How soon the page is drawn with 1,000 agents and a month of history, and what browsers cost decisions:
//
//     FOGLINE_PROGRAMS=target/release node tests/web/bench.js
//
// It needs chromium, mosquitto, mosquitto_sub and sqlite3, about 2 GB of memory, and `ulimit -n 4096`.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { loadavg } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect, launch, visit } from "./browser.js";
import { AGENT, seededRandom, freePort, GATEWAY, scratch, start, waitFor, write } from "./harness.js";

const DEVICES = Array.from({ length: 1000 }, (_, place) => `d${String(place).padStart(4, "0")}`);
const [LOADS, WATCH_MS, STALLED, LOOKERS] = [7, 20000, 120, 8];
const [brokerPort, httpPort, random] = [await freePort(), await freePort(), seededRandom()];
const [url, state] = [`http://127.0.0.1:${httpPort}/`, join(scratch, "state")];

// Every device is a room of a fleet and a site of a road. A third task decides ten times a second, to be timed.
const deployment = write(
  "bench.toml",
  `name = "bench"
broker.url = "mqtt://127.0.0.1:${brokerPort}"
http.listen = "127.0.0.1:${httpPort}"
[tasks.rooms]
kind = "fusion"
classes = ["empty", "occupied"]
period = "60s"
each = ${JSON.stringify(DEVICES)}
share_model = true
sites."{each}".features = ["level"]
[tasks.pulse]
kind = "fusion"
classes = ["a", "b"]
period = "100ms"
method = "raw"
sites.d0000.features = ["level"]
[tasks.road]
kind = "peers"
period = "60s"
range = 2
${DEVICES.map((name, place) => `sites.${name} = { features = ["level"], position = ${place}, direction = "rising" }`).join("\n")}
`,
);
const recording = write("level.csv", ["level,row", ...DEVICES.map((_, row) => `${random()},${row}`)].join("\n"));

/** @returns {Promise<Status>} */
const status = async () => (await fetch(`${url}api/status`)).json();
/** @param {number[]} values @param {number} share */
const quantile = (values, share) =>
  Math.round([...values].sort((a, b) => a - b)[Math.floor(share * (values.length - 1))]);
/** @param {string} line */
const report = (line) => console.log(`${line} (load average ${loadavg()[0].toFixed(1)})`);

start(
  "mosquitto",
  "-c",
  write("mosquitto.conf", `listener ${brokerPort} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n`),
);
let gateway = start(GATEWAY, "run", deployment, "--state-dir", state);
await waitFor("a first slot", async () => (await status()).tasks.every((it) => it.traffic.over_s > 0), 120000);
gateway.ref();
gateway.kill();
await once(gateway, "exit");
execFileSync("sqlite3", [join(state, "gateway.db")], { input: readFileSync(new URL("month.sql", import.meta.url)) });
gateway = start(GATEWAY, "run", deployment, "--state-dir", state);
for (const [place, device] of DEVICES.entries()) {
  start(
    AGENT,
    "run",
    "--broker",
    `mqtt://127.0.0.1:${brokerPort}`,
    "--deployment",
    "bench",
    "--device",
    device,
    "--play",
    recording,
    "--no-state",
  );
  if (place % 50 === 49) await waitFor("agents to join", async () => (await status()).devices[place].state !== "dead");
}
const hasDecided = async (/** @type {string} */ task) =>
  /** @type {Details} */ (await (await fetch(`${url}api/tasks/${task}`)).json()).deciders.every((it) => it.decision);
await waitFor(
  "every room and site to decide",
  async () => (await sleep(2000, true)) && (await hasDecided("rooms")) && hasDecided("road"),
  300000,
);

const browser = await launch();
for (const [name, fragment, last] of [
  ["overview", "", "tbody tr"],
  ["rooms", "task=rooms&span=2678400", ".line.own[d]"],
  ["road", "task=road&span=2678400", ".field .mark.toward[d^=M]"],
]) {
  /** @type {number[]} */
  const times = [];
  while (times.length < LOADS) {
    // Each visit has a cache of its own. The time runs from the navigation to the frame after the last chart.
    await visit(browser, "about:blank", async (page) => {
      await page.addInitScript((selector) => {
        const stop = () => setTimeout(() => (document.body.dataset.drawnMs ??= String(performance.now())));
        new MutationObserver(() => document.querySelector(selector) && stop()).observe(document, {
          childList: true,
          subtree: true,
        });
      }, last);
      await page.goto(`${url}#${fragment}`);
      times.push(Number(await page.locator("body[data-drawn-ms]").getAttribute("data-drawn-ms")));
      if (times.length === LOADS) await inspect(page, `bench-${name}`);
    });
  }
  report(`${name}: drawn after ${quantile(times, 0.5)} ms, and at worst ${quantile(times, 1)} ms, in ${LOADS} loads`);
}
await browser.close();

/** @type {number[]} */
let delays = [];
const listener = spawn("mosquitto_sub", [
  "-h",
  "127.0.0.1",
  "-p",
  String(brokerPort),
  "-t",
  "fogline/bench/decisions/pulse",
  "-F",
  "%U %p",
]);
process.on("exit", () => listener.kill());
createInterface(listener.stdout).on("line", (line) =>
  delays.push(1000 * parseFloat(line) - 100 * JSON.parse(line.slice(line.indexOf(" "))).key),
);

/** @param {string} name @param {() => Promise<unknown>} disturb It is called again whenever it ends. */
async function timeDecisions(name, disturb) {
  delays = [];
  for (const end = Date.now() + WATCH_MS; Date.now() < end;) await disturb();
  report(
    `${name}: ${delays.length} decisions came ${quantile(delays, 0.5)} ms into their slots, and 95% within ${quantile(delays, 0.95)} ms`,
  );
}

await timeDecisions("no browser", () => sleep(WATCH_MS));
await timeDecisions(`${STALLED} stalled browsers`, async () => {
  const sockets = Array.from({ length: STALLED }, () =>
    connect(httpPort, "127.0.0.1")
      .pause()
      .on("error", () => {}),
  );
  sockets.forEach((socket) => socket.write("GET /api/status HTTP/1.1\r\nHost: localhost\r\n\r\n"));
  await sleep(WATCH_MS);
  sockets.forEach((socket) => socket.destroy());
});
await timeDecisions(`${LOOKERS} clients that never pause`, () =>
  Promise.all(Array.from({ length: LOOKERS }, async () => (await fetch(`${url}api/status`)).arrayBuffer())),
);
console.log(
  `the gateway's ${readFileSync(`/proc/${gateway.pid}/status`, "utf8")
    .match(/VmHWM.*/)?.[0]
    .replace(/\s+/g, " ")}`,
);
process.exit();
