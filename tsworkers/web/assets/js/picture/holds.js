// What `tsworkers why` says, each line with the buttons that mend it.

import { actionCommands, inputCommands, transformationCommands, workgraphCommands } from "../commands.js";
import { h } from "../dom.js";
import { ago, plural, sum } from "../format.js";
import { within } from "../route.js";
import { icon, mark, total } from "../statuses.js";
import { link } from "../widgets.js";

// The cards show these, so they get a line each only when nothing else moves.
const ROUTINE = ["running", "delayed", "waiting", "packer", "feeder"];

const REMEDIES = {
  "not-started": (scene) => workgraphCommands(scene).start,
  "sign-off": (scene) => workgraphCommands(scene).approve,
  blocked: (scene, transformation) =>
    scene.actions.filter((a) => a.member === (transformation?.name ?? null)).map((a) => actionCommands(scene, a)),
  paused: (scene, transformation) => transformationCommands(scene, transformation).resume,
  packer: (scene, transformation) => transformationCommands(scene, transformation).flush,
  quarantine: (scene, transformation) => [
    h("a.button", { href: within({ step: transformation.name, tab: "failures" }) }, "Causes"),
    inputCommands(scene, transformation, { status: "Problematic" }),
  ],
};
const LOOKS_LIKE = {
  "sign-off": "ApprovingBlocked", blocked: "Failed", error: "Failed", "no-worker": "Problematic",
  quarantine: "Problematic", held: "Problematic", paused: "Paused", scouting: "Scouting", "not-started": "New",
};

export function holds(scene) {
  const { report, why } = scene;
  const busy = why.holds.some((hold) => hold.kind === "running");
  const listed = why.holds.filter((hold) => !(busy && ROUTINE.includes(hold.kind)));
  return h("div.holds", { class: why.needs_person && "urgent" },
    why.needs_person && h("h2", icon("person"), "Nothing can move without a person"),
    h("ul", { "aria-label": "Why" },
      listed.map((hold) => holdLine(scene, hold)),
      busy && line("Active", "running", activity(report)),
      !why.holds.length && line(report.status, "none", `It became ${report.status} ${ago(report.status_since)}.`)));
}

function activity({ transformations }) {
  const over = (...statuses) => sum(transformations.map((transformation) => total(transformation.parcels, statuses)));
  const waiting = over("Unassigned");
  return `${plural(over("Reserved", "Assigned", "Completing"), "parcel")} in flight` +
    (waiting ? `, and ${plural(waiting, "parcel")} waiting for a slot` : "");
}

function holdLine(scene, hold) {
  const transformation = scene.report.transformations.find(({ name }) => name === hold.member);
  const text = transformation
    ? [link(transformation.name, within({ step: transformation.name })), ": ", hold.message]
    : hold.message[0].toUpperCase() + hold.message.slice(1);
  const remedy = hold.kind === "no-worker" ? h("code", hold.commands[0])
    : hold.commands.length > 0 && REMEDIES[hold.kind]?.(scene, transformation);
  return line(LOOKS_LIKE[hold.kind] ?? "Pending", `${hold.kind} ${hold.member}`, text, remedy);
}

const line = (status, key, text, remedy) =>
  h("li", { "data-key": key },
    mark(status),
    h("span.message", text),
    h("span.controls", remedy));
