// A transformation's card.

import { h } from "../dom.js";
import { bytes, count, duration, moment, rate, short, sum } from "../format.js";
import { within } from "../route.js";
import { badge, bar, inputCounts, LIVE_PARCELS, look, parcelCounts, tallies, total, workload } from "../statuses.js";

export const CARD = { width: 300, height: 142 };
const SLOTS = 12;

export function card(scene, member) {
  const flow = scene.picture.flows[member.name];
  const troubled = member.held || member.inputs.Problematic || member.errors.length || member.status.endsWith("Blocked");
  const inputs = inputCounts(member);
  return h("a.card", { href: within({ step: member.name }), class: troubled ? `${member.kind} troubled` : member.kind },
    h("span.top",
      h("strong", { title: member.name }, member.name),
      member.operation && h("span.kind", member.operation),
      badge(member.status)),
    flow.unfed > 0 && h("span.unfed", `+${short(flow.unfed)} not yet fed`),
    h("span.middle",
      h("span.figures",
        h("span", h("b", short(member.inputs.Processed ?? 0)), ` / ${short(workload(member.inputs))} processed`),
        h("span.pace", doing(scene, member, flow))),
      member.kind === "data" ? moved(member) : slots(member.parcels)),
    row("Inputs", inputs),
    row("Parcels", parcelCounts(member)),
    bar(inputs));
}

const row = (name, counts) =>
  h("span.row", h("span.name", name), counts.length ? tallies(counts) : h("span.quiet", "none"));

/** The action that it is running, else its pace, else what it is waiting for. */
export function doing({ actions }, member, flow) {
  const phase = member.status.replace("Blocked", "").replace("Cancelling", "Cleaning");
  const action = actions.find(({ member: owner, list, result }) =>
    owner === member.name && list === phase && !["Passed", "Done"].includes(result));
  if (action) return `${action.name} ${action.result === "Failed" ? "failed" : "…"}`;
  if (member.held) return "held";
  if (member.errors.length) return `${member.errors[0].role} keeps failing`;
  if (flow.inputs_per_second) {
    const atLeast = member.feeder.enabled ? "≥ " : "";
    return `${rate(flow.inputs_per_second)} · ${atLeast}${duration(flow.seconds_left)} left`;
  }
  if (member.status === "Paused") return `paused by ${member.paused_by}`;
  if (member.status !== "Active") return `since ${moment(member.status_since)}`;
  if (total(member.parcels, LIVE_PARCELS)) return "waiting for its first results";
  if (member.inputs.Problematic) return `${count(member.inputs.Problematic)} quarantined`;
  if (member.delayed) return `${count(member.delayed)} delayed`;
  if (member.inputs.Unassigned) return `${count(member.inputs.Unassigned)} in the pool`;
  return member.feeder.enabled ? "waiting for inputs" : "drained";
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
