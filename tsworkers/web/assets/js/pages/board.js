// The list of workgraphs.

import { get } from "../api.js";
import { recoverCommand } from "../commands.js";
import { h } from "../dom.js";
import { ago, count, plural, shortId } from "../format.js";
import { address, changed } from "../route.js";
import { badge, bar, icon, inputCounts, mark } from "../statuses.js";
import { quiet } from "../widgets.js";

const FIRST_ROWS = 50;
const MOST_ROWS = 10_000;
const AT_REST = ["Completed", "Archived", "Cancelled"];

export async function boardPage({ search = "", limit = FIRST_ROWS }) {
  const { entries, more } = await get(["board"], { search, limit });
  if (!entries.length && !search) return { title: "Workgraphs", content: welcome() };
  const groups = Map.groupBy(entries, (entry) =>
    entry.needs_person ? "Needs a person" : AT_REST.includes(entry.status) ? "Finished" : "Under way");
  const oninput = ({ target }) => location.replace(address({ search: target.value }));
  const content = [
    h("header.heading",
      h("h1", "Workgraphs"),
      h("label.search", icon("search"), h("input", {
        type: "search", value: search, oninput, "aria-label": "Search", placeholder: "Name, id, owner or status",
      }))),
    [...groups].map(([title, entries]) =>
      h("section.group", { "data-key": title, "aria-label": title, class: entries[0].needs_person && "urgent" },
        h("h2", title, h("span.number", count(entries.length))),
        h("ul.panel", entries.map(row)))),
    !entries.length && quiet(`No workgraph matches “${search}”.`),
    h("footer.controls",
      more && h("a.button", { href: changed({ limit: Math.min(2 * limit, MOST_ROWS) }) }, "Show more"),
      recoverCommand()),
  ];
  return { title: "Workgraphs", content };
}

function row(entry) {
  const { Problematic } = entry.inputs;
  return h("li", { "data-key": entry.id },
    h("a.entry", { href: address({ workgraph: entry.id }) },
      h("span.what", h("strong", entry.name), h("span.quiet", entry.label ?? plural(entry.steps, "step"))),
      h("span.state", badge(entry.status)),
      h("span.progress", bar(inputCounts(entry)),
        h("span.quiet", `${count(entry.progress.processed)} of ${plural(entry.progress.total, "input")}`,
          Problematic && h("span.tally", mark("Problematic"), `${count(Problematic)} quarantined`))),
      h("span.who.quiet", h("span", `${entry.owner} · ${ago(entry.created_at)}`), h("span.id", shortId(entry.id)))));
}

const welcome = () =>
  h("div.panel.welcome",
    h("div.sketch", { "aria-hidden": "true" },
      [[["Processed", 1]], [["Processed", 5], ["Assigned", 2], ["Unassigned", 2]], [["Assigned", 1], ["Unassigned", 3]]]
        .map((counts) => h("span", bar(counts)))),
    h("h1", "No workgraphs yet"),
    h("p", "Each one appears here as soon as it is submitted."),
    h("dl.ideas",
      h("dt", h("code", "tsworkers demo")), h("dd", "Simulate, reconstruct and merge, as real jobs."),
      h("dt", h("code", "tsworkers demo --chaos")), h("dd", "Watch retries, splits and a sign-off."),
      h("dt", h("code", "tsworkers run workflow.cwl")), h("dd", "Run your own.")));
