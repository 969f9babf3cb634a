// A deployment with a task of each kind and names that are markup, and recordings for it.

import { seededRandom, write } from "./harness.js";

export const MARKUP = "<script>alert(1)</script>";
/** A source's name goes into topics, and so may have no slash. */
export const SOURCE = '<script>alert("1")\\';
export const ROWS = 600;

const random = seededRandom();
const noise = () => random() + random() + random() - 1.5;

/** The class of a row. Only `air` tells the last from the others, only `desk` the first two apart, and `fan` is noise. @param {number} row */
export const classOf = (row) => ["empty", "working", MARKUP][Math.floor(row / 25) % 3];

/** @param {number} row */
function roomRow(row) {
  const name = classOf(row);
  const isWorking = name === MARKUP ? random() < 0.5 : name === "working";
  const isJammed = row % 100 >= 70;
  const speeds = [isJammed ? 30 : 60, isJammed ? 20 : 60, 60, 60].map((speed) => (speed + 2 * noise()).toFixed(1));
  const readings = [
    600 + 400 * Number(name === MARKUP) + 150 * noise(),
    100 + 300 * Number(isWorking) + 110 * noise(),
    noise(),
  ];
  return [...readings.map((it) => it.toFixed(2)), ...speeds, name, Number(isJammed)].join(",");
}

/** A grey picture with a bright band. @param {number} place */
export function picture(place) {
  const pixels = Buffer.alloc(64 * 36).map((_, at) => (Math.floor((at % 64) / 16) === place % 4 ? 230 : 60));
  return Buffer.concat([Buffer.from("P5 64 36 255\n"), pixels]);
}

export const recording = write(
  "rooms.csv",
  ["co2,light,hum,e1,e2,e3,w1,class,jam", ...Array.from({ length: ROWS }, (_, row) => roomRow(row))].join("\n"),
);

/** Jams so rare and slight that never raising an alarm is the most accurate. */
export const rareJams = write(
  "jams.csv",
  [
    "e1,e2,e3,w1,jam",
    ...Array.from({ length: 3000 }, (_, row) => {
      const isJammed = row % 300 === 299;
      const speeds = [isJammed, isJammed, false, false].map((isSlow) => ((isSlow ? 56 : 60) + 2 * noise()).toFixed(1));
      return [...speeds, Number(isJammed)].join(",");
    }),
  ].join("\n"),
);

export const frames = write(
  "frames.csv",
  [
    "source,file,wanted",
    ...Array.from({ length: 120 }, (_, row) => {
      const scene = Math.floor(row / 6);
      write(`scenes/${scene}.pgm`, picture(scene));
      return `${row % 2 ? "yard" : `"${SOURCE.replaceAll('"', '""')}"`},scenes/${scene}.pgm,${Number(row % 6 < 2)}`;
    }),
  ].join("\n"),
);

/** @param {string} top Keys of the deployment itself. */
export const deployment = (top) =>
  write(
    "site.toml",
    `name = "site"
${top}

[tasks.room]
kind = "fusion"
classes = ["empty", "working", "${MARKUP}"]
period = "20ms"
wait = "1s"
label = "class"
sites.air = { features = ["co2"], device = "pi" }
sites.desk = { features = ["light"], device = "pi" }
sites.fan = { features = ["hum"], device = "pi" }

[tasks.road]
kind = "peers"
period = "50ms"
range = 1.5
label = "jam"
sites.e1 = { features = ["e1"], position = 1, direction = "rising", device = "mast" }
sites.e2 = { features = ["e2"], position = 2, direction = "rising", device = "mast" }
sites.e3 = { features = ["e3"], position = 3, direction = "rising", device = "pi" }
sites.w1 = { features = ["w1"], position = 2, direction = "falling", device = "pi" }

[tasks.watch]
kind = "chain"
deadline = "30s"
source = "source"
image = "file"
label = "wanted"
sources.'${SOURCE}' = { rate = 4, device = "camera" }
sources.yard = { rate = 4, device = "camera" }
stages = [{ name = "changed", change = true }]
`,
  );
