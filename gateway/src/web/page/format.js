// Numbers, times and classes as people read them.

const DASH = "–";

/** @param {number} value */
export const count = (value) => value.toLocaleString("en");

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {Share | undefined} share */
export function percent(share, decimals = 1) {
  return typeof share === "number" ? `${(100 * share).toFixed(decimals)}%` : DASH;
}

/** @param {number | null | undefined} value */
export function figure(value, digits = 3) {
  if (typeof value !== "number") return DASH;
  const rounded = Math.abs(value) >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits));
  const isExtreme = rounded !== 0 && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e9);
  const text = isExtreme
    ? value.toExponential(digits - 1)
    : rounded.toLocaleString("en", { maximumSignificantDigits: 12 });
  return rounded === 0 ? "0" : text.replace(/^-/, "−");
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log10(bytes * 1.0005) / 3)));
  return `${figure(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.round(1000 * Math.max(0, seconds))}\u00a0ms`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** Of a setting, which must not be rounded. @param {number} seconds */
export function exactDuration(seconds) {
  if (seconds % 60 !== 0) return seconds < 1 ? duration(seconds) : `${count(seconds)} s`;
  return seconds % 3600 === 0 ? `${count(seconds / 3600)} h` : `${count(seconds / 60)} min`;
}

/** @param {string} word */
export const forShell = (word) => (/^[\w.:/,@=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {number} seconds */
export const ago = (seconds) => (seconds < 1.5 ? "just now" : `${duration(seconds)} ago`);

const DAY_FORMAT = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric" });

/** @param {number} unixSeconds */
export const dayOf = (unixSeconds) => DAY_FORMAT.format(1000 * unixSeconds);

/** In the reader's zone. @param {number} unixSeconds */
export function clock(unixSeconds, hasSeconds = true) {
  const date = new Date(1000 * unixSeconds);
  const parts = [date.getHours(), date.getMinutes(), date.getSeconds()].slice(0, hasSeconds ? 3 : 2);
  return parts.map((part) => String(part).padStart(2, "0")).join(":");
}

/** @param {number} a @param {number} b */
const isSameDay = (a, b) => DATE_FORMAT.format(1000 * a) === DATE_FORMAT.format(1000 * b);

/** With its day unless that is today, and its year unless that is this one. @param {number} unixSeconds */
export function when(unixSeconds, hasSeconds = true) {
  const [date, time] = [new Date(1000 * unixSeconds), clock(unixSeconds, hasSeconds)];
  if (isSameDay(unixSeconds, Date.now() / 1000)) return time;
  return `${(date.getFullYear() === new Date().getFullYear() ? DAY_FORMAT : DATE_FORMAT).format(date)}, ${time}`;
}

/** Such as "09:00 to 09:03", or "at 09:00:05" within one second. @param {number} from @param {number} to */
export function timeSpan(from, to) {
  if (Math.floor(from) === Math.floor(to)) return `at ${when(from)}`;
  const hasSeconds = from % 60 !== 0 || to % 60 !== 0;
  const day = !isSameDay(from, to) && isSameDay(to, Date.now() / 1000) ? "today, " : "";
  return `${when(from, hasSeconds)} to ${day}${(isSameDay(from, to) ? clock : when)(to, hasSeconds)}`;
}

/** @param {string} text */
export const capitalised = (text) => text.replace(/^./, (first) => first.toUpperCase());

/** Puts room-2 before room-10. */
export const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;

/** Whether a search finds a name. @param {string} name @param {string} text */
export const matches = (name, text) => name.toLowerCase().includes(text.trim().toLowerCase());
