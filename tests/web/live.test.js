// The page of a running gateway, from before its first device until after its death.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { after, before, test } from "node:test";
import { card, drag, inspect, launch, PHONE, receipt, tap, visit } from "./browser.js";
import { AGENT, freePort, GATEWAY, start, waitFor, write } from "./harness.js";
import { classOf, deployment, MARKUP, picture, recording, ROWS, SOURCE } from "./world.js";

/** @typedef {import("playwright-core").Page} Page */

const TOKEN = "0123456789abcdef+/=";
const [brokerPort, httpPort] = [await freePort(), await freePort()];
const url = `http://127.0.0.1:${httpPort}/`;
const headers = { Authorization: `Bearer ${TOKEN}`, "Content-Type": "application/json" };
const browser = await launch();
/** @type {Record<string, import("node:child_process").ChildProcess>} */
const running = {};
let camera = setTimeout(() => {});

/** @param {string} path @param {object} [body] */
const api = async (path, body) =>
  (await fetch(`${url}api/${path}`, { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) })).json();

/** @param {string} fragment @param {(page: Page) => Promise<unknown>} use */
const open = (fragment, use, options = {}) =>
  visit(browser, `${url}#token=${encodeURIComponent(TOKEN)}&${fragment}`, use, options);

/** @param {import("playwright-core").Locator} part */
async function seeChange(part) {
  const first = await part.innerText();
  await waitFor("a change", async () => (await part.innerText()) !== first);
}

/** Sees the labels that `act` sends learned, and returns how many. @param {Page} page @param {() => Promise<unknown>} act */
async function seeCounted(page, act) {
  const learned = async () => Number((await page.locator(".learned").first().innerText()).replaceAll(",", ""));
  const earlier = await learned();
  await act();
  await receipt(page, 0)
    .getByText(/labels? saved/)
    .waitFor();
  return waitFor("the count to rise", async () => (await learned()) - earlier);
}

before(async () => {
  write("http.token", TOKEN);
  start(
    "mosquitto",
    "-c",
    write("mosquitto.conf", `listener ${brokerPort} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n`),
  );
  const top = `broker.url = "mqtt://127.0.0.1:${brokerPort}"\nhttp = { listen = "127.0.0.1:${httpPort}", token_file = "http.token" }`;
  running.gateway = start(GATEWAY, "run", deployment(top));
  await waitFor("the gateway", async () => (await fetch(`${url}healthz`)).ok);
});

after(() => {
  clearInterval(camera);
  return browser.close();
});

test("the page asks for the token, remembers it, and tells an empty deployment what to do", () =>
  visit(browser, url, async (page) => {
    const signIn = async (/** @type {string} */ token) => {
      await page.getByLabel("Token", { exact: true }).fill(token);
      await page.keyboard.press("Enter");
    };
    await signIn("not the token");
    await page.getByText("That is not the token").waitFor();
    await inspect(page, "sign-in");
    await signIn(TOKEN);
    await card(page, "Devices").waitFor();
    await page.reload();
    await page
      .getByText(`fogline-agent run --broker mqtt://127.0.0.1:${brokerPort} --deployment site --device camera`)
      .waitFor();
    await inspect(page, "empty");
  }));

test("devices come alive on the overview, where one tap on a phone is a label", () =>
  open(
    "",
    async (page) => {
      assert.ok(!page.url().includes("token"));
      const agent = (/** @type {string} */ device, /** @type {string[]} */ ...flags) =>
        (running[device] = start(
          AGENT,
          "run",
          "--broker",
          `mqtt://127.0.0.1:${brokerPort}`,
          "--deployment",
          "site",
          "--device",
          device,
          ...flags,
        ));
      let frame = 0;
      const film = () =>
        ["door", "yard"].forEach((folder) => write(`${folder}/${frame++}.pgm`, picture(Math.floor(frame / 6))));
      film();
      camera = setInterval(film, 300);
      agent(
        "camera",
        "--config",
        write(
          "camera.toml",
          `sources.'${SOURCE}' = { folder = "door", delete = true }\nsources.yard = { folder = "yard", delete = true }`,
        ),
      );
      ["pi", "mast"].forEach((device) => agent(device, "--play", recording));
      await page.getByText("all devices well").waitFor();
      await page.getByText("Next, teach it").waitFor();
      const { tasks } = await api("status");
      await tap(card(page, "room").getByRole("button", { name: MARKUP }));
      await card(page, "room").getByText("1 label learned").waitFor();
      await receipt(page, 0).getByText(`for room as ${MARKUP}`).waitFor();
      await tap(page.getByRole("button", { name: "Undo" }));
      await card(page, "room").getByText("0 labels learned").waitFor();
      assert.deepEqual(
        tasks.map((/** @type {Task} */ it) => it.labels_learned),
        [0, 0, 0],
      );
    },
    { viewport: PHONE, hasTouch: true },
  ));

test("a fusion task is taught by a drag and by keyboard, shows its votes, and names the site to remove", () =>
  open("task=room", async (page) => {
    await seeChange(card(page, "Summary"));
    await card(page, "Summary").getByText("not known yet").first().waitFor();
    await waitFor(
      "some seconds of decisions",
      async () => (await api("tasks/room/history?span_s=60")).timeline.filter(Boolean).length > 20,
    );
    const dragged = await seeCounted(page, async () => {
      await drag(page, "Timeline", [0.85, 0.92], 0.5);
      await page.getByRole("dialog").getByRole("button", { name: "empty" }).click();
    });
    assert.ok(dragged > 5, `${dragged}`);
    await card(page, "Timeline").getByText("can be labelled").waitFor();

    // The truth from now on, and for as far back as there are records.
    const now = 25 * Math.floor((await api("status")).time_s / 0.02 / 25);
    for (let key = now - 600; key < now + 300; key += 25) {
      await api("labels/room", {
        from: (key - 0.5) * 0.02,
        to: (key + 24.5) * 0.02,
        class: classOf(key % ROWS),
        action: "correct",
      });
    }
    await page.getByText("The first to do without is fan").waitFor();
    await card(page, "Summary").getByText("stretches that it was not trained on").waitFor();
    await card(page, "Summary")
      .getByText(/^Because: .*(co2|light)/)
      .waitFor();
    await card(page, "Confusion matrix").getByRole("rowheader", { name: MARKUP }).waitFor();

    await page.getByRole("slider", { name: "Timeline" }).focus();
    for (const key of ["End", "ArrowLeft", "ArrowLeft", "ArrowLeft", "Enter"]) await page.keyboard.press(key);
    await page
      .getByRole("dialog")
      .getByRole("row", { name: /air.*co2 \d/ })
      .waitFor();
    await inspect(page, "decision");
    await page.keyboard.press("Escape");
    assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Timeline");
    for (const key of ["End", "Shift+PageUp", "Enter"]) await page.keyboard.press(key);
    await page.getByRole("dialog").getByRole("button", { name: "Withdraw" }).press("Enter");
    await receipt(page, 0).getByText("withdrawn").waitFor();
    await inspect(page, "fusion");
  }));

test("a peers task maps votes and alarms, gets weights from the device, and is taught by a drag", () =>
  open("task=road&by=e1", async (page) => {
    await seeChange(card(page, "Summary"));
    for (const mark of ["toward", "alarm"])
      await page.locator(`.field .mark.${mark}[d^=M]`).waitFor({ state: "attached" });
    await card(page, "Weights")
      .getByRole("row", { name: /^e2 1 1/ })
      .waitFor();
    await seeCounted(page, async () => {
      await drag(page, "Map of votes", [0.6, 0.8], 0.1);
      await page.getByRole("dialog", { name: /of e1/ }).getByRole("button", { name: "incident", exact: true }).click();
    });
    await page.locator(".field .mark.labelled[d^=M]").waitFor({ state: "attached" });
    await inspect(page, "peers");
    await drag(page, "Map of votes", [0.7, 0.7], 0.1);
    await page.getByRole("dialog").getByRole("rowheader", { name: "e2" }).waitFor();
  }));

test("a chain shows its sources and its hits' pictures, and a hit is labelled from its stages' scores", () =>
  open("task=watch", async (page) => {
    await card(page, "Sources").getByRole("rowheader", { name: SOURCE }).waitFor();
    await seeChange(card(page, "Funnel"));
    const hit = card(page, "Recent hits").getByRole("button").filter({ hasText: SOURCE }).first();
    await waitFor("a picture", () =>
      hit.locator("img").evaluate((it) => /** @type {HTMLImageElement} */ (it).naturalWidth === 64),
    );
    const counted = await seeCounted(page, async () => {
      await hit.click();
      await page
        .getByRole("dialog")
        .getByRole("row", { name: /changed.*passed/ })
        .waitFor();
      await page.getByRole("dialog").getByRole("button", { name: "wanted", exact: true }).click();
    });
    assert.equal(counted, 1);
    await page.getByText("over the last 1 labelled item").waitFor();
    await inspect(page, "chain");
    await receipt(page, 0).getByRole("button", { name: "Undo" }).click();
    await card(page, "Summary").getByText("0 labels learned").waitFor();
  }));

test("promtool finds nothing wrong with the metrics, in which markup is text", async () => {
  const input = await (await fetch(`${url}metrics`, { headers })).text();
  const { status, stdout, stderr } = spawnSync("promtool", ["check", "metrics"], { input, encoding: "utf8" });
  assert.deepEqual([status, stdout + stderr], [0, ""]);
  for (const text of [`class="${MARKUP}"`, `source=${JSON.stringify(SOURCE)}`, 'fogline_device_up{device="pi"} 1']) {
    assert.ok(input.includes(text), text);
  }
});

test("a dead device is named with its reason, and a dead gateway is not passed off as live", () =>
  open("", async (page) => {
    running.mast.kill("SIGKILL");
    await card(page, "Devices")
      .getByRole("row", { name: /mast dead it has stopped/ })
      .waitFor();
    await inspect(page, "overview");
    running.gateway.kill("SIGKILL");
    await page.getByRole("alert").getByText("The gateway does not answer").waitFor();
  }));
