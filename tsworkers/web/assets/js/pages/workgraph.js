// One workgraph. A `scene` is all that the API said of it this time round.

import { get } from "../api.js";
import { workgraphCommands } from "../commands.js";
import { detail } from "../detail/index.js";
import { h } from "../dom.js";
import { ago, shortId } from "../format.js";
import { eventLog, EVENTS_SHOWN } from "../picture/events.js";
import { graph } from "../picture/graph.js";
import { holds } from "../picture/holds.js";
import { strip } from "../picture/strip.js";
import { within } from "../route.js";

export async function workgraphPage(view) {
  const path = ["workgraphs", view.workgraph];
  const [report, picture, why, actions, events] = await Promise.all([
    get(path),
    get([...path, "picture"]),
    get([...path, "why"]),
    get([...path, "actions"]),
    get([...path, "events"], { before: view.before, limit: EVENTS_SHOWN + 1 }),
  ]);
  const scene = { report, picture, why, actions };
  const content = [
    heading(scene),
    h("section.panel", { "aria-label": "State" }, strip(report), holds(scene)),
    h("div.stage", graph(scene, view), eventLog(events, view)),
  ];
  const title = `${report.needs_person ? "(!) " : ""}${report.name}: ${report.status}`;
  return { title, content, detail: await detail(scene, view) };
}

function heading(scene) {
  const { report } = scene;
  // These two sit beside the line that calls for them.
  const { start, approve, ...others } = workgraphCommands(scene);
  const about = [report.label, report.owner, `${report.backend} backend`, `submitted ${ago(report.created_at)}`];
  return h("header.heading",
    h("div",
      h("h1", h("a.crumb", { href: "#" }, "Workgraphs"), report.name, h("span.id", shortId(report.id))),
      h("p.quiet", about.filter(Boolean).join(" · "))),
    h("div.controls", { role: "group", "aria-label": "Workgraph commands" },
      h("a.button", { href: within({ checks: "open" }) }, "Checks"),
      Object.values(others)));
}
