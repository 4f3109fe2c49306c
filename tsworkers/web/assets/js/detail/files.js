// The files of a workgraph output, and where a file came from.

import { download, get, remembered } from "../api.js";
import { button } from "../commands.js";
import { h } from "../dom.js";
import { bytes, count } from "../format.js";
import { changed } from "../route.js";
import { facts, fileLink, link, PAGE_ROWS, pageQuery, pager, pairs, quiet, section, table } from "../widgets.js";

export async function outputFiles({ report }, view) {
  const rows = await get(["workgraphs", report.id, "outputs", view.output], pageQuery(view));
  if (!rows.length) return quiet("There are no files.");
  const cells = ({ id, name, lfn, size, url }) => [
    id,
    link(name, changed({ lfn })),
    bytes(size),
    url ? button("Download", () => download(["files", id, "content"], name)) : quiet("simulated"),
  ];
  return [table(["File", "Size", "Content"], rows.slice(0, PAGE_ROWS).map(cells)), pager(rows)];
}

export async function lineage(lfn) {
  const { file, ancestors, descendants, truncated } = await remembered(`lineage ${lfn}`, () => get(["lineage"], { lfn }));
  const replicas = Object.entries(file.replicas).map(([storage, url]) => h("p", h("strong", storage), " ", h("span.path", url)));
  return [
    section("File", null, facts({
      LFN: h("span.path", file.lfn),
      Size: bytes(file.size),
      Checksum: file.checksum,
      Metadata: h("span", pairs(file.metadata)),
      Replicas: replicas.length ? h("div", replicas) : "none",
    })),
    section("Made from", null, tree(Map.groupBy(ancestors, (f) => f.via), file.lfn) ?? quiet("No other file.")),
    section("Went into", null, tree(Map.groupBy(descendants, (f) => f.via), file.lfn) ?? quiet("No other file.")),
    truncated && quiet("There are more. Follow a file to see further."),
  ];
}

function tree(beyond, lfn) {
  const relatives = beyond.get(lfn);
  return relatives && h("ul.tree",
    relatives.slice(0, PAGE_ROWS).map((file) =>
      h("li", fileLink(file.lfn), file.removed && h("span.quiet", " (no replica)"), tree(beyond, file.lfn))),
    relatives.length > PAGE_ROWS &&
      h("li.quiet", `and ${count(relatives.length - PAGE_ROWS)} more, which `, h("code", "tsworkers lineage"), " lists"));
}
