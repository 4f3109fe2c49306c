// A step's inputs, a page at a time.

import { post, remembered, transformationPath } from "../api.js";
import { inputCommands, transformationCommands } from "../commands.js";
import { notify } from "../dialogs.js";
import { h } from "../dom.js";
import { count, parseAssignments } from "../format.js";
import { address, changed, refreshNow, within } from "../route.js";
import { badge, INPUT_STATUSES, mark, total } from "../statuses.js";
import { choices, fileLink, link, PAGE_ROWS, pageQuery, pager, pairs, quiet, submitted, table } from "../widgets.js";

export async function inputs(scene, transformation, view) {
  const selection = {
    status: view.status,
    lfns: view.file ? [view.file] : [],
    cause: view.cause,
    where: parseAssignments(view.where),
  };
  const search = () => post([...transformationPath(scene.report, transformation), "inputs", "search"], selection, pageQuery(view));
  // A filter may read every input, so it is not run again each second.
  const rows = await (view.file || view.cause || view.where ? remembered(address(view), search) : search());
  return [
    h("div.toolbar",
      statusFilter(transformation.inputs, INPUT_STATUSES, view),
      h("div.controls", rows.length > 0 && inputCommands(scene, transformation, selection), transformationCommands(scene, transformation).add)),
    filters(view),
    rows.length ? inputTable(transformation.name, rows.slice(0, PAGE_ROWS)) : quiet("No input matches."),
    pager(rows),
  ];
}

export function statusFilter(counts, statuses, { status = "" }) {
  const options = statuses.filter((s) => counts[s] || s === status)
    .map((s) => [s, mark(s), s, " ", h("b", count(counts[s] ?? 0))]);
  return choices("chips", "Status", status, [["", "All ", h("b", count(total(counts)))], ...options],
    (option) => changed({ status: option, after: null }));
}

function filters(view) {
  const onsubmit = submitted((values) => {
    try {
      parseAssignments(values.where);
      location.hash = changed({ ...values, after: null });
      refreshNow();
    } catch (error) {
      notify(error.message, { failed: true });
    }
  });
  const labels = { file: "LFN", cause: "Reason contains", where: "Descriptor KEY=VALUE" };
  return h("form.filters", { onsubmit },
    Object.entries(labels).map(([name, label]) =>
      h("input", { name, value: view[name], placeholder: label, "aria-label": label })),
    h("button", "Filter"));
}

export const inputTable = (step, rows) =>
  table(["Input", "Status", "File and descriptor", "Errors", "Parcel", "Reason"], rows.map((input) => [
    input.id,
    String(input.id),
    badge(Date.parse(input.delayed_until) > Date.now() ? "delayed" : input.status),
    [input.lfn && h("p", fileLink(input.lfn)), pairs(input.descriptor)],
    String(input.error_count),
    input.parcel_id && link(input.parcel_id, within({ step, tab: "parcels", parcel: input.parcel_id })),
    input.reason,
  ]));
