// Times a label, from the end of its drag until the band and the score are redrawn: node tests/web/bench-label.js

import { card, launch, visit } from "./browser.js";
import { seededRandom, write } from "./harness.js";
import { HOUR, meals, past } from "./kitchen.js";
import { dragOver, press, startWithPast } from "./set-up.js";

const [DAYS, SENSORS, ROUNDS] = [10, 20, 9];

const random = seededRandom();
const names = Array.from({ length: SENSORS }, (_, place) => `sensor_${place}`);
const rows = past(DAYS, 60).map(({ time, co2, light, motion }) => {
  const readings = names.map((_, place) =>
    place % 4 === 3 ? Number(motion !== random() < 0.05) : ([co2, light, 0][place % 4] + 200 * random()).toFixed(1),
  );
  return [new Date(1000 * time).toISOString(), ...readings].join(",");
});
const [browser, gateway] = await Promise.all([
  launch(),
  startWithPast(write("past.csv", [`time,${names}`, ...rows].join("\n"))),
]);

/** Runs in the page. It ends with the frame after both the traces and a round's score have learned the label. @returns {Promise<number>} */
function timeNextLabel() {
  const plainFetch = window.fetch;
  const has = { receipt: false, band: false, status: false, score: false };
  let startMs = 0;
  addEventListener("pointerup", () => (startMs = performance.now()), { once: true });
  return new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`the label was not learned: ${JSON.stringify(has)}`)), 60000);
    window.fetch = async (path, init) => {
      const [had, response] = [{ ...has }, await plainFetch(path, init)];
      const body = await response.clone().json();
      has.receipt ||= init?.method === "POST";
      has.band ||= had.receipt && String(path).includes("/traces") && !body.relearning;
      has.status ||= had.receipt && path === "api/status" && body.tasks[0].relearning === null;
      // A round is drawn when the rest of it has come.
      has.score ||= had.status && String(path).includes("/history");
      if (has.band && has.score) {
        window.fetch = plainFetch;
        requestAnimationFrame(() => requestAnimationFrame(() => resolve(performance.now() - startMs)));
      }
      return response;
    };
  });
}

await visit(
  browser,
  `${gateway.url}#task=kitchen`,
  async (page) => {
    /** @type {number[]} */
    const timesMs = [];
    const all = meals(DAYS);
    for (let round = 0; round < ROUNDS; round++) {
      const [meal, next] = all.slice(3 * round + 2);
      for (const [name, span] of Object.entries({
        yes: meal,
        no: { from: meal.to + HOUR, to: next.from - HOUR / 2 },
      })) {
        await press(card(page, "Traces"), name);
        const timed = page.evaluate(timeNextLabel);
        await dragOver(page, span);
        timesMs.push(await timed);
      }
    }
    timesMs.sort((a, b) => a - b);
    const [median, worst] = [timesMs[ROUNDS], timesMs[2 * ROUNDS - 1]].map((ms) => (ms / 1000).toFixed(2));
    console.log(`${DAYS} days of ${SENSORS} sensors, ${timesMs.length} labels: median ${median} s, worst ${worst} s`);
    console.log(await card(page, "Traces").locator(".score").innerText());
  },
  { viewport: { width: 1280, height: 1400 } },
);
await browser.close();
process.exit();
