// An uploaded recording as a source: how to read it, and which live sensor each column is the past of.

import { ApiError, sendSetup } from "./api.js";
import { html } from "./dom.js";
import { localZone, matchesOf } from "./draft.js";
import { badge, table } from "./figures.js";
import { count, counted, duration, timeSpan } from "./format.js";
import {
  actionForm,
  attempt,
  button,
  checkbox,
  field,
  InputError,
  isBusy,
  select,
  sentence,
  submitButton,
  textInput,
} from "./forms.js";
import { SENSOR_LIST } from "./setup-sensors.js";

const MOST_BYTES = 64 * 2 ** 20;
const COLUMNS_SHOWN = 256;
/** The gateway also guesses that a last column of few values has the labels, but that is as often a switch. */
const LABEL_NAME = /class|label|occupied|occupancy|truth|target|activity/i;

/** For each setting, its title and any choices. @type {Record<string, [string, string[][]?]>} */
const SETTINGS = {
  date_order: [
    "Order of dates",
    [
      ["dmy", "day, month, year"],
      ["mdy", "month, day, year"],
      ["ymd", "year, month, day"],
    ],
  ],
  decimal: [
    "Decimal mark",
    [
      [".", "point"],
      [",", "comma"],
    ],
  ],
  time_unit: ["Unit of times", ["s", "ms", "us", "ns", "spreadsheet"].map((it) => [it, it])],
  form: [
    "Form",
    [
      ["wide", "a column for each sensor"],
      ["long", "a row for each reading"],
    ],
  ],
  row_names: [
    "Rows start with a name",
    [
      ["true", "yes"],
      ["false", "no"],
    ],
  ],
  encoding: ["Encoding"],
  sheet: ["Sheet"],
  delimiter: ["Delimiter"],
  header_line: ["Line of the header"],
  data_line: ["Line of the first readings"],
  sensor_column: ["Column of sensors' names"],
  value_column: ["Column of values"],
  max_age: ["How long a reading holds"],
  time_zone: ["Time zone"],
  time: ["Column of times"],
  label: ["Column of labels"],
};

/** The settings that an error names, as a key or as a flag. @param {string} cause */
const settingsIn = (cause) =>
  [...cause.matchAll(/`(?:recording\.)?(\w+)`|--([a-z-]+)/g)]
    .map(([, key, flag]) => key ?? flag.replaceAll("-", "_"))
    .filter((it) => Object.hasOwn(SETTINGS, it));

/** @param {Upload} upload @returns {Promise<void>} */
async function read(upload) {
  upload.recording = null;
  if (upload.file.size > MOST_BYTES) throw new InputError("a recording may have 64 MiB. Compress it with gzip");
  // An empty `label` says that there is none.
  const given = [...upload.settings].filter(([key, value]) => value !== "" || key === "label");
  const query = new URLSearchParams({ name: upload.file.name, time_zone: localZone(), ...Object.fromEntries(given) });
  try {
    upload.recording = await sendSetup("POST", `recording?${query}`, upload.file);
  } catch (error) {
    const named = error instanceof ApiError ? settingsIn(error.message) : [];
    for (const key of named) upload.settings.set(key, upload.settings.get(key) ?? "");
    throw error;
  }
  const label = upload.recording?.label;
  if (label && !upload.settings.has("label") && !LABEL_NAME.test(label)) {
    upload.settings.set("label", "");
    await read(upload);
  }
}

/** @param {Upload} upload @param {string} key */
function settingField(upload, key) {
  const [[title, choices], value] = [SETTINGS[key], upload.settings.get(key) ?? ""];
  const set = (/** @type {string} */ text) => upload.settings.set(key, text);
  if (!choices) return field(title, textInput(value, set));
  const choose = (/** @type {string} */ text) => {
    set(text);
    attempt("upload", () => read(upload));
  };
  return field(title, select([["", "Choose…"], ...choices], value, choose));
}

/** @param {Upload} upload @param {Recording} recording */
function labelsField(upload, { label, columns, classes }) {
  const choose = (/** @type {string} */ column) => {
    upload.settings.set("label", column);
    attempt("upload", () => read(upload));
  };
  const options = [...(label === null ? [] : [label]), ...columns.slice(0, COLUMNS_SHOWN)].map((it) => [it, it]);
  const chosen = label ?? "";
  return field(
    "Labels",
    select([["", "None: I will label the traces"], ...options], chosen, choose),
    chosen && `That column has ${classes.join(", ")}.`,
  );
}

/** @param {Upload} upload */
function columnsTable(upload) {
  const matches = [...matchesOf(upload)];
  const rows = matches.slice(0, COLUMNS_SHOWN).map(([column, text]) => {
    const isUsed = !upload.leftOut.has(column);
    const use = (/** @type {boolean} */ is) => (is ? upload.leftOut.delete(column) : upload.leftOut.add(column));
    const attributes = {
      list: SENSOR_LIST,
      "aria-label": `Live sensor of ${column}`,
      placeholder: "None: an agent will read it",
    };
    return [
      html("label.tick", {}, checkbox(isUsed, use), column),
      isUsed && textInput(text, (it) => upload.matches.set(column, it), attributes),
    ];
  });
  const needsAgent = matches.some(([column, text]) => !upload.leftOut.has(column) && !text.trim());
  return [
    table("Columns", ["Column", "Live sensor"], rows, ".columns"),
    matches.length > rows.length &&
      html("p.note", {}, `The other ${count(matches.length - rows.length)} are used too.`),
    needsAgent &&
      field(
        "Agent",
        textInput(upload.agent, (it) => (upload.agent = it), { placeholder: "pi-1" }),
        "The device that will read the columns that have no live sensor, under their names.",
      ),
  ];
}

/** @param {Upload} upload @param {Recording} recording */
function description(upload, recording) {
  const { rows, from, to, period_s, warnings } = recording;
  return html(
    "div.stack",
    { "data-key": "recording" },
    html(
      "p",
      {},
      badge("good", upload.file.name),
      ` has ${counted(rows, "row")}, ${duration(period_s)} apart, ${timeSpan(from, to)}.`,
    ),
    warnings.map((it) => html("p.note", {}, sentence(it))),
    labelsField(upload, recording),
    columnsTable(upload),
  );
}

/** @param {Draft} draft */
export function recordingSource(draft) {
  const { upload } = draft;
  const onchange = (/** @type {any} */ event) => {
    const file = event.target.files[0];
    /** @type {Upload} */
    const chosen = { file, settings: new Map(), recording: null, leftOut: new Set(), matches: new Map(), agent: "" };
    draft.upload = file ? chosen : null;
    attempt("upload", async () => file && read(chosen));
  };
  const asked = [...(upload?.settings.keys() ?? [])].filter((key) => key !== "label" || !upload?.recording);
  return [
    actionForm(
      "upload",
      async () => upload && read(upload),
      field(
        "Recording",
        html("input", { type: "file", onchange, disabled: isBusy("upload") }),
        "A table of past readings, such as CSV, Excel, or what Home Assistant's History downloads.",
      ),
      upload &&
        asked.length > 0 &&
        html(
          "div.entries",
          { "data-key": "settings" },
          asked.map((key) => settingField(upload, key)),
        ),
      upload &&
        (!upload.recording || asked.some((key) => !SETTINGS[key][1])) &&
        html("div.now", {}, submitButton("upload", "Read it again", "Reading…")),
    ),
    upload?.recording && description(upload, upload.recording),
    upload?.recording && button("Do without this recording", () => (draft.upload = null), { class: "plain" }),
  ];
}
