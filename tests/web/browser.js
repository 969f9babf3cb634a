// Chromium or Firefox, as FOGLINE_BROWSER says, with pages whose every complaint fails a test.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium, firefox } from "playwright-core";
import { PATIENCE_MS } from "./harness.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

export const DESKTOP = { width: 1280, height: 900 };
export const PHONE = { width: 375, height: 760 };
const BROWSER = process.env.FOGLINE_BROWSER ?? "chromium";
/** Of Firefox's pointer capabilities: a fine pointer that can hover. Headless, it has none. */
const MOUSE = 6;

/** @param {string} program */
const located = (program) => execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();

export function launch() {
  if (BROWSER === "firefox") {
    // This channel drives an unpatched Firefox, by WebDriver BiDi.
    return firefox.launch({
      channel: "moz-firefox",
      executablePath: process.env.FOGLINE_FIREFOX ?? located("firefox-esr"),
      firefoxUserPrefs: { "ui.primaryPointerCapabilities": MOUSE, "ui.allPointerCapabilities": MOUSE },
    });
  }
  assert.equal(BROWSER, "chromium", "FOGLINE_BROWSER is chromium or firefox");
  const executablePath = process.env.FOGLINE_CHROMIUM ?? located("chromium");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * Shows `use` a new page. It fails if a script throws, breaks the policy or opens an alert.
 * @param {import("playwright-core").Browser} browser @param {string} url @param {(page: Page) => Promise<unknown>} use
 * @param {import("playwright-core").BrowserContextOptions} options
 */
export async function visit(browser, url, use, options = {}) {
  const context = await browser.newContext({ viewport: DESKTOP, ...options });
  const page = await context.newPage();
  /** @type {string[]} */
  const complaints = [];
  context.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => complaints.push(error.stack ?? error.message));
  page.on(
    "console",
    (line) => line.type() === "error" && !line.text().startsWith("Failed to load") && complaints.push(line.text()),
  );
  page.on("dialog", (dialog) => complaints.push(`an alert: ${dialog.message()}`) && dialog.dismiss());
  try {
    await page.goto(url);
    await use(page);
    assert.equal(await page.locator(".app script, dialog script").count(), 0);
  } finally {
    await context.close();
    assert.deepEqual(complaints, []);
  }
}

/** Sees that a page fits a desktop and a phone, and takes its pictures if they are wanted. @param {Page} page @param {string} name */
export async function inspect(page, name) {
  // In Firefox, Playwright breaks the page's policy to take a picture.
  const folder = BROWSER === "chromium" && process.env.FOGLINE_SCREENSHOTS;
  for (const [width, viewport] of Object.entries({ phone: PHONE, desktop: DESKTOP })) {
    await page.setViewportSize(viewport);
    for (const colorScheme of folder ? /** @type {const} */ (["dark", "light"]) : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${folder}/${name}-${width}-${colorScheme}.png`, fullPage: true });
    }
    assert.ok(
      (await page.evaluate(() => document.documentElement.scrollWidth)) <= viewport.width,
      `${name} is wider than a ${width}`,
    );
  }
  assert.doesNotMatch(await page.locator(".app").innerText(), /undefined|NaN|null|\[object/);
}

/** @param {Page} page @param {string} name */
export const card = (page, name) => page.getByRole("region", { name, exact: true });

/** An entry of the list of changes. @param {Page} page @param {number} place From the newest. */
export const receipt = (page, place) => card(page, "Your changes").getByRole("listitem").nth(place);

/** @param {Locator} part */
export const boxOf = async (part) => /** @type {DOMRect} */ (await part.boundingBox());

/** Playwright has no touch input for Firefox, where this is a click. @param {Locator} part */
export const tap = (part) => (BROWSER === "firefox" ? part.click() : part.tap());

/** Puts the pointer on a chart, and returns its box. Only then does it stay in place while a card above it changes. @param {Page} page @param {string} name */
export async function aimAt(page, name) {
  const chart = page.getByRole("slider", { name, exact: true });
  await chart.evaluate((it) => it.scrollIntoView({ block: "center" }));
  await chart.hover();
  return boxOf(chart);
}

/** Drags along a chart, between shares of its width. @param {Page} page @param {string} name @param {number[]} shares @param {number} down */
export async function drag(page, name, [from, to], down) {
  const box = await aimAt(page, name);
  await page.mouse.move(box.x + from * box.width, box.y + down * box.height);
  await page.mouse.down();
  await page.mouse.move(box.x + to * box.width, box.y + down * box.height, { steps: 3 });
  await page.mouse.up();
}
