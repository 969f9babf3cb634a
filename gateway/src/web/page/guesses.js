// What can be told from names: a task's name, its area, a column's sensor, and a sensor's room.

import { GATEWAY, HOME_ASSISTANT } from "./catalogue.js";

/** Words that begin a question, or join its parts. */
const FILLERS = new Set("is are am was has have does do the a an my our there it in on at of now".split(" "));
/** Leaves room in a name's 64 bytes for a number. */
const NAME_BYTES = 60;
const NEGATIVE =
  /^(0|no|not|off|false|normal|ok|absent|away|clear|closed|dry|empty|free|idle|none|still|stopped|unoccupied|vacant)$|^not?[ _-]/i;
export const EACH = "{each}";

/** @param {string} text @returns {string[]} */
export const wordsOf = (text) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];

/** Whether the text has all of these words in a row. @param {string} text @param {string} words */
export const mentions = (text, words) =>
  wordsOf(words).length > 0 && ` ${wordsOf(text).join(" ")} `.includes(` ${wordsOf(words).join(" ")} `);

/** @param {string} question */
export const keywordsOf = (question) =>
  wordsOf(question).filter((word) => !FILLERS.has(word) && /\p{L}{2}/u.test(word));

/** "Is the kitchen in use?" gives `kitchen_in_use`. @param {string} question @param {string[]} taken */
export function taskNameFor(question, taken) {
  const words = wordsOf(question).filter((word) => !["the", "a", "an", "is", "are"].includes(word));
  const letters = [
    ...words
      .slice(
        Math.max(
          0,
          words.findIndex((word) => !FILLERS.has(word)),
        ),
      )
      .join("_"),
  ].slice(0, NAME_BYTES);
  while (new TextEncoder().encode(letters.join("")).length > NAME_BYTES) letters.pop();
  const stem = letters.join("").replace(/_$/, "");
  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}_${number}`;
  return name;
}

/** The longest area that the question names. @param {string} question @param {string[]} areas */
export const areaFor = (question, areas) =>
  areas.filter((area) => mentions(question, area)).sort((a, b) => b.length - a.length)[0] ?? "";

/** Of two classes, the one that is "on", if the other's name shows that it is not. @param {string[]} classes */
export function positiveOf(classes) {
  const positive = classes.filter((it) => !NEGATIVE.test(it));
  return classes.length === 2 && positive.length === 1 ? positive[0] : null;
}

/** @param {string[]} classes */
export const withPositiveLast = (classes) => (positiveOf(classes) === classes[0] ? [...classes].reverse() : classes);

/**
 * Returns a search for the one sensor that has a column's name, or else the one whose name ends so.
 * @param {Sensor[]} sensors @returns {(column: string) => Sensor | null}
 */
export function matcherOf(sensors) {
  const spelled = (/** @type {string} */ name) => ` ${wordsOf(name).join(" ")}`;
  const spellings = sensors.map((it) => [spelled(it.feature), spelled(it.name)]);
  return (column) => {
    const wanted = spelled(column);
    const found = [
      sensors.filter((it) => it.feature === column),
      sensors.filter((_, place) => spellings[place].includes(wanted)),
      sensors.filter((_, place) => spellings[place].some((it) => it.endsWith(wanted))),
    ].find((it) => it.length > 0);
    return found?.length === 1 ? found[0] : null;
  };
}

/** Puts `{each}` for a room's name, where that is a word of the sensor's. @param {SensorName} sensor @param {string[]} rooms */
export function forEachRoom({ device, feature }, rooms) {
  if (device.includes(EACH) || feature.includes(EACH)) return { device, feature };
  for (const room of [...rooms].sort((a, b) => b.length - a.length)) {
    const escaped = room.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const word = new RegExp(`(?<![\\p{L}\\p{N}])${escaped}(?![\\p{L}\\p{N}])`, "gu");
    const isOwn = device === HOME_ASSISTANT || device === GATEWAY;
    const general = { device: isOwn ? device : device.replace(word, EACH), feature: feature.replace(word, EACH) };
    if (general.device !== device || general.feature !== feature) return general;
  }
  return { device, feature };
}

/** @param {SensorName} sensor @param {string} room */
export const inRoom = ({ device, feature }, room) => ({
  device: device.split(EACH).join(room),
  feature: feature.split(EACH).join(room),
});
