// How each status looks. A tone always comes with an icon, so colour is never the only signal.

import { h } from "./dom.js";
import { count, short, sum } from "./format.js";

const ICONS = {
  check: "M3 8.5 6.5 12 13 4.5",
  play: "M5 3.5v9l7.5-4.5z",
  cross: "M4 4l8 8M12 4l-8 8",
  alert: "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01",
  split: "M8 14V9L3.5 3M8 9l4.5-6",
  ring: "M8 3.5a4.5 4.5 0 1 0 .01 0z",
  clock: "M8 2a6 6 0 1 0 .01 0zM8 5v3.5l2 1",
  dash: "M3.5 8h9",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  dots: "M3 8h.01M8 8h.01M13 8h.01",
  down: "M8 2.5v7M5 7l3 3 3-3M3.5 13h9",
  search: "M7 2.5a4.5 4.5 0 1 0 .01 0zM10.5 10.5 14 14",
  box: "M2.5 5 8 2l5.5 3v6L8 14l-5.5-3zM2.5 5 8 8l5.5-3M8 8v6",
  person: "M8 2.5a2.5 2.5 0 1 0 .01 0zM3 14a5 4 0 0 1 10 0",
  contrast: "M8 2a6 6 0 1 0 .01 0zM8 2v12M10.5 3v10",
};

const LOOKS = [
  ["green", "check", "Processed Done Passed Finalized Completed"],
  ["blue", "play", "Assigned Active"],
  ["blue", "search", "Scouting"],
  ["teal", "down", "Completing Approving Finalizing Archiving"],
  ["red", "cross", "Failed"],
  ["red", "alert", "Problematic FinalizingBlocked ArchivingBlocked CancellingBlocked"],
  ["amber", "person", "ApprovingBlocked"],
  ["amber", "split", "Split PartiallyDone"],
  ["amber", "pause", "Paused"],
  ["grey", "clock", "delayed Pending"],
  ["grey", "dots", "Reserved"],
  ["slate", "dash", "NotProcessed Cancelling Cancelled"],
  ["slate", "box", "Archived"],
];

export const INPUT_STATUSES =
  ["Processed", "Split", "NotProcessed", "Assigned", "Failed", "Problematic", "Unassigned"];
export const PARCEL_STATUSES =
  ["Done", "PartiallyDone", "Cancelled", "Completing", "Assigned", "Reserved", "Failed", "Unassigned"];
export const LIVE_PARCELS = ["Unassigned", "Reserved", "Assigned", "Completing"];

export function look(status) {
  const [tone, shape] = LOOKS.find((row) => row[2].split(" ").includes(status)) ?? ["grey", "ring"];
  return { tone, shape };
}

export const icon = (shape) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: ICONS[shape] }));

export const mark = (status) => h("span.mark", { class: look(status).tone }, icon(look(status).shape));

export const badge = (status) =>
  h("span.badge", { class: look(status).tone }, icon(look(status).shape), status);

export const total = (counts, statuses = Object.keys(counts)) => sum(statuses.map((s) => counts[s]));

/** `[status, count]` pairs, with the delayed inputs counted apart from Unassigned. */
export function inputCounts({ inputs, delayed = 0 }) {
  const counts = { ...inputs, delayed, Unassigned: (inputs.Unassigned ?? 0) - delayed };
  return tally(counts, [...INPUT_STATUSES, "delayed"]);
}

export const parcelCounts = ({ parcels }) => tally(parcels, PARCEL_STATUSES);

const tally = (counts, order) => order.map((s) => [s, counts[s]]).filter(([, n]) => n > 0);

export function bar(counts) {
  const label = counts.map(([status, n]) => `${count(n)} ${status}`).join(", ") || "No inputs";
  return h("span.bar", { role: "img", "aria-label": label, title: label },
    counts.map(([status, n]) =>
      h("span", { class: `${look(status).tone} ${status}`, "data-key": status, style: { "flex-grow": n } })));
}

export const tallies = (counts) => counts.map(([status, n]) =>
  h("span.tally", { title: `${count(n)} ${status}`, "data-key": status },
    mark(status), short(n), h("span.unseen", ` ${status} `)));
