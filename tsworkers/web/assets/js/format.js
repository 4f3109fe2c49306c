// Numbers, times and arguments as text.

const numbers = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => numbers.format(n);
export const short = (n) => (n < 10_000 ? count(n) : compact.format(n));
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);
export const shortId = (id) => id.slice(-8);

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(n || 1) / 3), 5);
  return `${Number((n / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${rough.format(seconds)} s`;
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= 1.5 * size) ?? [1, "s"];
  return `${count(Math.round(seconds / size))} ${unit}`;
}

export function rate(perSecond) {
  const units = [[1, "s"], [60, "min"]];
  const [size, unit] = units.find(([size]) => perSecond * size >= 1) ?? [3600, "h"];
  return `${rough.format(perSecond * size)}/${unit}`;
}

export const ago = (time) => `${duration(Math.max((Date.now() - Date.parse(time)) / 1000, 1))} ago`;

/** The time of day, with the date unless it is today. */
export function moment(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString("en-GB", { timeStyle: "medium", dateStyle: today ? undefined : "medium" });
}

export const value = (v) => (typeof v === "string" ? v : JSON.stringify(v));

export const assignments = (object) =>
  Object.entries(object).filter(([, v]) => v !== null).map(([key, v]) => `${key}=${value(v)}`);

export const lines = (text = "") => text.split("\n").map((line) => line.trim()).filter(Boolean);

/** Lines of KEY=VALUE. As on the command line, a value is JSON, or else text. */
export function parseAssignments(text) {
  return Object.fromEntries(lines(text).map((line) => {
    const [, key, written] = line.match(/^([^=]+)=(.*)$/) ?? [];
    if (!key) throw new Error(`“${line}” must be KEY=VALUE.`);
    try {
      return [key.trim(), JSON.parse(written)];
    } catch {
      return [key.trim(), written.trim()];
    }
  }));
}
