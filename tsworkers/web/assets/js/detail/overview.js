// A step's status: its counts on the left, and what drives it on the right.

import { feederCommands, transformationCommands } from "../commands.js";
import { h } from "../dom.js";
import { bytes, count } from "../format.js";
import { doing } from "../picture/card.js";
import { within } from "../route.js";
import { bar, inputCounts, mark, parcelCounts } from "../statuses.js";
import { facts, pairs, quiet, section, table } from "../widgets.js";
import { actionLists } from "./actions.js";

export function overview(scene, transformation) {
  const { feeder, packer } = transformation;
  const flow = scene.picture.flows[transformation.name];
  return [
    transformation.errors.map(({ role, failures, message }) =>
      h("p.refusal", `${role} has failed ${failures} times: ${message}`)),
    h("div.columns",
      h("div",
        section("Inputs", quiet(doing(scene, transformation, flow)), counts(transformation, "inputs", inputCounts(transformation))),
        section("Parcels", null, counts(transformation, "parcels", parcelCounts(transformation))),
        transformation.kind === "data" && storages(transformation),
        section("Requirements", transformationCommands(scene, transformation).requirements,
          facts({ ...transformation.requirements, backend: transformation.backend }))),
      h("div",
        section("Feeder", feederCommands(scene, transformation), facts({
          Plugin: plugin(feeder),
          State: feeder.enabled ? "on" : `off, by ${feeder.stopped_by}`,
          Bookmark: Object.keys(feeder.state).length ? h("span", pairs(feeder.state)) : "at the start",
          "Not yet fed": flow.evaluates ? null : count(flow.unfed),
        })),
        section("Packer", null,
          facts({ Plugin: plugin(packer), Joins: linked(flow, "partners"), "Waits for": linked(flow, "after") })),
        section("Hooks", null,
          facts(Object.fromEntries(Object.entries(flow.hooks).map(([point, hook]) => [point, plugin(hook)])))),
        actionLists(scene, transformation.name))),
  ];
}

const plugin = ({ name, args }) => h("span.plugin", h("strong", name), " ", pairs(args));

const linked = ({ links }, kind) =>
  links.filter((link) => link.kind === kind).map((link) => link.name).join(", ") || null;

function storages({ operation, storages }) {
  const rows = Object.entries(storages).map(([name, moved]) => [name, name, count(moved.files), bytes(moved.bytes)]);
  return section(operation === "remove" ? "Removed" : "Copied", null,
    rows.length ? table(["Storage", "Files", "Size"], rows) : quiet("Nothing."));
}

function counts(transformation, tab, rows) {
  if (!rows.length) return quiet("None.");
  const href = (status) => within({ step: transformation.name, tab, status: status.replace("delayed", "Unassigned") });
  return [
    bar(rows),
    h("ul.counts", rows.map(([status, n]) =>
      h("li", { "data-key": status }, h("a", { href: href(status) }, mark(status), status, " ", h("b", count(n)))))),
  ];
}
