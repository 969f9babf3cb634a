// The sensors that the sources offer.

import { get } from "./api.js";
import { redraw } from "./dom.js";
import { inNaturalOrder } from "./format.js";
import { causeOf } from "./forms.js";

/** The devices that the gateway runs itself. */
export const [HOME_ASSISTANT, GATEWAY] = ["home-assistant", "gateway"];

/** Home Assistant is asked for all of its states each time. */
const PAUSES_MS = { "home-assistant": 30000, mqtt: 900, agents: 900 };
const PAUSE_AFTER_FAILURE_MS = 3000;

/** @typedef {{ sensors: Sensor[] | null, cause: string | null, dueMs: number }} Listing */
/** @type {Map<SensorSource, Listing>} */
const listings = new Map();

/** Of all sources, by `keyOf` and in the order of their names. @type {Map<string, Sensor>} */
export let catalogue = new Map();

/** What a person types for a sensor. A device's name has no space, so no two agents' are alike. @param {SensorName} sensor */
export const textOf = ({ device, feature }) =>
  device === HOME_ASSISTANT || device === GATEWAY ? feature : `${device}: ${feature}`;

/** @param {SensorName} sensor */
export const keyOf = ({ device, feature }) => `${device} ${feature}`;

/** @param {string} device */
export const originOf = (device) =>
  device === HOME_ASSISTANT ? "Home Assistant" : device === GATEWAY ? "MQTT" : `agent ${device}`;

/** One that no source lists has only its name. @param {SensorName} it @returns {Sensor} */
export const described = (it) =>
  catalogue.get(keyOf(it)) ?? { ...it, name: it.feature, area: null, unit: null, value: null, suggested: false };

/** @param {SensorSource} source */
export const listingOf = (source) => listings.get(source);

function merge() {
  const all = [...listings.values()].flatMap((it) => it.sensors ?? []);
  catalogue = new Map(all.sort((a, b) => inNaturalOrder(a.name, b.name)).map((it) => [keyOf(it), it]));
  redraw();
}

/** @param {SensorSource[]} sources */
export function forgetSensors(...sources) {
  sources.forEach((source) => listings.delete(source));
  merge();
}

/** Asks a source, unless it was asked a moment ago. @param {SensorSource} source */
export async function listSensors(source) {
  const listing = listings.get(source) ?? { sensors: null, cause: null, dueMs: 0 };
  if (performance.now() < listing.dueMs) return;
  listings.set(source, Object.assign(listing, { dueMs: Infinity }));
  try {
    Object.assign(listing, { sensors: (await get(`setup/sensors?source=${source}`)).sensors, cause: null });
  } catch (error) {
    listing.cause = causeOf(error);
  }
  listing.dueMs = performance.now() + (listing.cause ? PAUSE_AFTER_FAILURE_MS : PAUSES_MS[source]);
  merge();
}
