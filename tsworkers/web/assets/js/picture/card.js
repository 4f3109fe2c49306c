// A transformation's card.

import { h } from "../dom.js";
import { bytes, count, duration, moment, rate, short, sum } from "../format.js";
import { within } from "../route.js";
import { badge, bar, inputCounts, LIVE_PARCELS, look, parcelCounts, tallies, total } from "../statuses.js";

export const CARD = { width: 300, height: 142 };
const SLOTS = 12;

export function card(scene, transformation) {
  const flow = scene.picture.flows[transformation.name];
  const inputs = inputCounts(transformation);
  return h("a.card", { href: within({ step: transformation.name }), class: transformation.needs_person ? `${transformation.kind} troubled` : transformation.kind },
    h("span.top",
      h("strong", { title: transformation.name }, transformation.name),
      transformation.operation && h("span.kind", transformation.operation),
      badge(transformation.status)),
    flow.unfed > 0 && h("span.unfed", `+${short(flow.unfed)} not yet fed`),
    h("span.middle",
      h("span.figures",
        h("span", h("b", short(transformation.progress.processed)), ` / ${short(transformation.progress.total)} processed`),
        h("span.pace", doing(scene, transformation, flow))),
      transformation.kind === "data" ? moved(transformation) : slots(transformation.parcels)),
    row("Inputs", inputs),
    row("Parcels", parcelCounts(transformation)),
    bar(inputs));
}

const row = (name, counts) =>
  h("span.row", h("span.name", name), counts.length ? tallies(counts) : h("span.quiet", "none"));

/** The action that it is running, else its pace, else what it is waiting for. */
export function doing({ actions }, transformation, flow) {
  const phase = transformation.status.replace("Blocked", "").replace("Cancelling", "Cleaning");
  const action = actions.find(({ member: owner, list, result }) =>
    owner === transformation.name && list === phase && !["Passed", "Done"].includes(result));
  if (action) return `${action.name} ${action.result === "Failed" ? "failed" : "…"}`;
  if (transformation.held) return "held";
  if (transformation.errors.length) return `${transformation.errors[0].role} keeps failing`;
  if (flow.inputs_per_second) {
    const atLeast = transformation.feeder.enabled ? "≥ " : "";
    return `${rate(flow.inputs_per_second)} · ${atLeast}${duration(flow.seconds_left)} left`;
  }
  if (transformation.status === "Paused") return `paused by ${transformation.paused_by}`;
  if (transformation.status !== "Active") return `since ${moment(transformation.status_since)}`;
  if (total(transformation.parcels, LIVE_PARCELS)) return "waiting for its first results";
  if (transformation.inputs.Problematic) return `${count(transformation.inputs.Problematic)} quarantined`;
  if (transformation.delayed) return `${count(transformation.delayed)} delayed`;
  if (transformation.inputs.Unassigned) return `${count(transformation.inputs.Unassigned)} in the pool`;
  return transformation.feeder.enabled ? "waiting for inputs" : "drained";
}

/** The bytes that a data transformation has copied or removed, and where. */
function moved({ operation, storages }) {
  const names = Object.keys(storages);
  const where = names.length > 1 ? `${names.length} storages` : names[0];
  return where && h("span.moved",
    h("b", bytes(sum(names.map((name) => storages[name].bytes)))),
    h("span", `${operation === "remove" ? "from" : "to"} ${where}`));
}

/** A square for each parcel in flight, as far as they fit. The row of counts says it in words. */
function slots(parcels) {
  const filled = ["Completing", "Assigned", "Reserved"]
    .flatMap((status) => Array(Math.min(parcels[status] ?? 0, SLOTS)).fill(status));
  return h("span.slots", { "aria-hidden": "true" },
    Array.from({ length: SLOTS }, (_, index) =>
      h("i", { class: filled[index] && `${filled[index]} ${look(filled[index]).tone}` })),
    parcels.Unassigned &&
      h("span.queue", { title: `${count(parcels.Unassigned)} waiting for a slot` }, `+${short(parcels.Unassigned)}`));
}
