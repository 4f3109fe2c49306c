// A step's parcels, and one parcel with its job's log.

import { download, get, getBlob, remembered } from "../api.js";
import { button, parcelCommands } from "../commands.js";
import { h } from "../dom.js";
import { bytes, count, duration, moment, plural } from "../format.js";
import { changed } from "../route.js";
import { badge, PARCEL_STATUSES } from "../statuses.js";
import { facts, fileLink, link, PAGE_ROWS, pageQuery, pager, quiet, section, table } from "../widgets.js";
import { inputTable, statusFilter } from "./inputs.js";

const LOG = "job.log";
const LOG_BYTES_SHOWN = 200_000;

export async function parcels({ report }, transformation, view) {
  const query = { step: transformation.name, status: view.status, ...pageQuery(view) };
  const rows = await get(["workgraphs", report.id, "parcels"], query);
  const cells = ({ id, status, input_count, status_since, usage, reason }) => [
    id,
    link(id, changed({ parcel: id })),
    badge(status),
    count(input_count),
    moment(status_since),
    usage && duration(usage.wall_seconds),
    reason,
  ];
  return [
    h("div.toolbar", statusFilter(transformation.parcels, PARCEL_STATUSES, view)),
    rows.length
      ? table(["Parcel", "Status", "Inputs", "Since", "Ran for", "Reason"], rows.slice(0, PAGE_ROWS).map(cells))
      : quiet("No parcel matches."),
    pager(rows),
  ];
}

export async function parcel(scene, id) {
  const found = await get(["parcels", id]);
  const { usage, transformation: step } = found;
  const save = (name) => button(`Download ${name}`, () => download(["parcels", id, "files", name], name));
  return [
    section(`Parcel ${found.id}`, parcelCommands(found), facts({
      Status: h("span", badge(found.status), ` since ${moment(found.status_since)}`, found.cancelling && ", cancelling"),
      Reason: found.reason,
      Recovers: found.recovers_id && link(`parcel ${found.recovers_id}`, changed({ parcel: found.recovers_id })),
      "Exit code": usage?.exit_code,
      Used: usage && `${duration(usage.wall_seconds)} of wall time, ${duration(usage.cpu_seconds)} of CPU, ${bytes(usage.peak_memory_bytes)} of memory`,
      Directory: found.url,
    })),
    section("Job log", found.kept.map(save),
      found.kept.includes(LOG)
        ? h("pre.log", { tabindex: 0 }, await remembered(`log ${id}`, () => log(id)))
        : quiet("It has no log.")),
    section("Inputs", firstOf(found.input_count, "input"), inputTable(step, found.inputs.slice(0, PAGE_ROWS))),
    found.outputs.length > 0 && section("Outputs", firstOf(found.outputs.length, "file"),
      found.outputs.slice(0, PAGE_ROWS).map((lfn) => h("p", fileLink(lfn)))),
  ];
}

const firstOf = (n, noun) => n > PAGE_ROWS && quiet(`The first ${PAGE_ROWS} of ${plural(n, noun)}`);

async function log(id) {
  const blob = await getBlob(["parcels", id, "files", LOG]);
  const cut = blob.size > LOG_BYTES_SHOWN ? `[The last ${bytes(LOG_BYTES_SHOWN)} of ${bytes(blob.size)}]\n` : "";
  return cut + (await blob.slice(-LOG_BYTES_SHOWN).text()) || "The job wrote nothing.";
}
