// Action lists with their results, and the audit.

import { get } from "../api.js";
import { actionCommands, button } from "../commands.js";
import { h } from "../dom.js";
import { moment, plural } from "../format.js";
import { badge, mark } from "../statuses.js";
import { pairs, quiet, section } from "../widgets.js";
import { machine } from "./machines.js";

// An audit reads every file, so it runs only when asked.
const audits = new Map();

/** A transformation's lists, or with null the workgraph's own. */
export function actionLists(scene, transformation) {
  const lists = Map.groupBy(scene.actions.filter((a) => a.member === transformation), (action) => action.list);
  return [...lists].map(([list, actions]) =>
    section(`${list} actions`, null, h("ol.actions", actions.map((action) => row(scene, action)))));
}

const row = (scene, action) =>
  h("li", { "data-key": action.id },
    mark(action.result),
    h("div",
      h("p", h("strong", action.name), " ", pairs(action.args)),
      action.result && quiet(action.forced_by ? `Forced by ${action.forced_by}` : action.message)),
    h("span.controls", actionCommands(scene, action), action.result ? badge(action.result) : h("span.quiet", "not run")));

export async function checks(scene) {
  const { id, status } = scene.report;
  const run = async () => audits.set(id, { ...(await get(["workgraphs", id, "audit"])), at: new Date() });
  return [
    actionLists(scene, null),
    section("Audit", button("Run the audit", run),
      audits.has(id) ? findings(audits.get(id)) : quiet("Checks the bookkeeping, and reads every file.")),
    section("State machine", null, await machine("workgraph", { current: status })),
  ];
}

const findings = (audit) => [
  h("p", badge(audit.ok ? "Passed" : "Failed"),
    ` ${plural(audit.inputs, "input")} and ${plural(audit.files, "file")} checked at ${moment(audit.at)}.`),
  audit.findings.map(({ member, check, message, offenders }) =>
    h("div.cause", h("p", h("strong", `${member}: ${check}`), " ", message), h("pre", offenders.join("\n")))),
];
