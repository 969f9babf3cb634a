// The list in which a task's sensors are ticked.

import { catalogue, described, keyOf, originOf, textOf } from "./catalogue.js";
import { html } from "./dom.js";
import { areaOf, areas, generalised, nearnessOf, roomsOf, teacherText, tickedOf } from "./draft.js";
import { badge, card, nothing } from "./figures.js";
import { count, counted } from "./format.js";
import { button, checkbox, field, select, textInput } from "./forms.js";
import { EACH, inRoom, wordsOf } from "./guesses.js";
import { heldItems } from "./hold.js";

const ROWS_SHOWN = 200;
/** The id of the suggestions for a field that names a sensor. */
export const SENSOR_LIST = "sensor-list";

export const sensorSuggestions = () =>
  html(
    "datalist",
    { id: SENSOR_LIST },
    [...catalogue.values()].map((it) => html("option", { value: textOf(it) }, it.name)),
  );

/** With rooms: how the sensor is named for all of them, and which have none. @param {Draft} draft @param {Sensor} sensor */
function roomsNote(draft, sensor) {
  const [rooms, general] = [roomsOf(draft), generalised(draft, sensor)];
  if (rooms.length === 0) return null;
  if (!keyOf(general).includes(EACH)) return " · the same for every room";
  const lacking = rooms.filter((room) => !catalogue.has(keyOf(inRoom(general, room))));
  const isKnown = lacking.length < rooms.length;
  return [
    " · one in each room ",
    isKnown && lacking.length > 0 && badge("warn", `not found for ${lacking.join(", ")}`),
  ];
}

/** @param {Draft} draft @param {Sensor} sensor @param {boolean} isTicked */
function sensorRow(draft, sensor, isTicked) {
  const { name, feature, device, area, value, unit } = sensor;
  const isTeacher = textOf(sensor) === teacherText(draft).trim();
  const tick = (/** @type {boolean} */ is) => draft.ticks.set(keyOf(sensor), { sensor, isTicked: is });
  const facts = [area, originOf(device), feature !== name && feature, isTeacher && "the teacher"].filter(Boolean);
  return html(
    "li",
    { "data-key": keyOf(sensor) },
    html(
      "label.tick",
      {},
      checkbox(isTicked, tick, { disabled: isTeacher }),
      html(
        "span",
        {},
        html("b", {}, name),
        html("span.note.below", {}, facts.join(" · "), isTicked && roomsNote(draft, sensor)),
      ),
      html("span.note.present", {}, [value, value !== null && unit].filter(Boolean).join(" ")),
    ),
  );
}

/** In an order that a tick does not change. @param {Draft} draft */
function listed(draft) {
  const [isNear, words] = [nearnessOf(draft), wordsOf(draft.search)];
  const stored = new Set(draft.stored?.sensors.map(keyOf));
  const own = [...(draft.stored?.sensors ?? []), ...[...draft.ticks.values()].map((it) => it.sensor)];
  const all = [
    ...new Map([...catalogue, ...own.map((it) => /** @type {const} */ ([keyOf(it), described(it)]))]).values(),
  ];
  const isFound = (/** @type {Sensor} */ it) => {
    const text = wordsOf(`${it.name} ${it.area ?? ""} ${textOf(it)}`).join(" ");
    return words.every((word) => text.includes(word));
  };
  const isInView = (/** @type {Sensor} */ it) => stored.has(keyOf(it)) || draft.ticks.has(keyOf(it)) || isNear(it);
  const isNarrowed = words.length === 0 && !draft.showsAll && areaOf(draft) !== "";
  const rank = (/** @type {Sensor} */ it) =>
    stored.has(keyOf(it)) ? 0 : (isNear(it) ? 1 : it.area === null ? 5 : 3) + Number(!it.suggested);
  const found = all.filter(isNarrowed ? isInView : isFound).map((it) => ({ it, rank: rank(it) }));
  return { all, isNarrowed, sensors: found.sort((a, b) => a.rank - b.rank).map(({ it }) => it) };
}

/** While the user aims at the list, what is newly heard goes to its end. @param {Draft} draft @param {Sensor[]} sensors */
function steadied(draft, sensors) {
  const scope = JSON.stringify([draft.target, draft.question, draft.area, draft.search, draft.showsAll]);
  const fresh = new Map(sensors.map((it) => [keyOf(it), it]));
  const order = heldItems("sensors", scope, new Set(fresh.keys()));
  for (const key of fresh.keys()) order.add(key);
  return [...order].flatMap((key) => fresh.get(key) ?? []);
}

/** @param {Draft} draft */
export function sensorsCard(draft) {
  const [{ all, isNarrowed, sensors }, ticked] = [listed(draft), tickedOf(draft)];
  const { recording, leftOut } = draft.upload ?? {};
  const columns = recording?.columns.filter((it) => !leftOut?.has(it)).length;
  const head = {
    title: "3. Sensors",
    note: `${count(ticked.size)} ticked${columns ? `, and ${counted(columns, "column")} of the recording` : ""}.`,
  };
  if (all.length === 0) return card(head, !columns && nothing("They appear here once a source has some."));
  const shown = steadied(draft, sensors).filter((it, place) => place < ROWS_SHOWN || ticked.has(keyOf(it)));
  const areaOptions = [["", "Any"], ...areas().map((it) => [it, it])];
  // Enter would send the form.
  const onkeydown = (/** @type {KeyboardEvent} */ event) => void (event.key === "Enter" && event.preventDefault());
  return card(
    head,
    html(
      "div.entries",
      {},
      areaOptions.length > 1 &&
        field(
          "Area",
          select(areaOptions, areaOf(draft), (it) => (draft.area = it)),
        ),
      field(
        "Search",
        textInput(draft.search, (it) => (draft.search = it), { type: "search", onkeydown }),
      ),
    ),
    html(
      "ul.sensors.holds",
      {},
      shown.map((it) => sensorRow(draft, it, ticked.has(keyOf(it)))),
    ),
    shown.length === 0 && nothing("No sensor has that in its name."),
    shown.length < sensors.length &&
      html("p.note", {}, `Search to see the other ${count(sensors.length - shown.length)}.`),
    isNarrowed &&
      sensors.length < all.length &&
      button("Show the other areas too", () => (draft.showsAll = true), { class: "plain" }),
  );
}
