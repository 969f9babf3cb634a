// A made-up kitchen: when it was in use in the last days, and what its sensors read.

import { seededRandom } from "./harness.js";

export const [HOUR, DAY] = [3600, 86400];
/** The past ends here, on a whole minute. */
export const END = 60 * Math.floor(Date.now() / 60000);
/** When a meal begins, in hours before the same time of day as `END`, and how long it lasts. */
const MEALS = [
  [21, 1.5],
  [15.5, 2],
  [9, 3],
];

/** Oldest first. @param {number} days @returns {Span[]} */
export function meals(days) {
  const random = seededRandom(7);
  const newestFirst = Array.from({ length: days }, (_, day) =>
    [...MEALS].reverse().map(([before, hours]) => {
      const from = END - day * DAY - before * HOUR + 600 * Math.floor(9 * random());
      return { from, to: from + hours * HOUR };
    }),
  );
  return newestFirst.flat().reverse();
}

/** @typedef {{ co2: number, motion: boolean, light: number, speaker: string, volume: number }} Readings */

/** @type {Record<"busy" | "calm", Readings>} */
export const USUAL = {
  busy: { co2: 1050, motion: true, light: 380, speaker: "playing", volume: 0.6 },
  calm: { co2: 450, motion: false, light: 30, speaker: "idle", volume: 0.1 },
};

/** @param {number} days @param {number} stepS @returns {(Readings & { time: number, isBusy: boolean })[]} */
export function past(days, stepS) {
  const [random, busy] = [seededRandom(3), meals(days)];
  let co2 = USUAL.calm.co2;
  return Array.from({ length: (days * DAY) / stepS }, (_, place) => {
    const time = END - days * DAY + place * stepS;
    const meal = busy.findIndex((it) => it.from <= time && time < it.to);
    const isBusy = meal >= 0;
    const usual = isBusy ? USUAL.busy : USUAL.calm;
    const daylight = 90 * Math.max(0, Math.sin((2 * Math.PI * (time - END - 2 * HOUR)) / DAY));
    co2 += (usual.co2 - co2) * Math.min(1, stepS / 900);
    const { speaker, volume } = isBusy && meal % 3 > 0 ? USUAL.busy : USUAL.calm;
    return {
      time,
      isBusy,
      co2: Math.round(co2 + 40 * (random() - 0.5)),
      motion: random() < (isBusy ? 0.85 : 0.004),
      light: Math.round(usual.light + daylight + 40 * (random() - 0.5)),
      speaker,
      volume,
    };
  });
}

/** One of each of the day's three meals, and the calm time after it. @param {number} days At least three. */
export function stretchesToMark(days) {
  const all = meals(days);
  const places = [2, 3 * Math.floor(days / 2) + 1, 3 * (days - 1)];
  return {
    busy: places.map((it) => all[it]),
    calm: places.map((it) => ({ from: all[it].to + HOUR / 3, to: all[it + 1].from - HOUR / 3 })),
  };
}
