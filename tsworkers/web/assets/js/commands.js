// The operator's commands, as buttons. Each is left out unless the state and the user's role allow it.

import { post, send, stepPath } from "./api.js";
import { ask, notify } from "./dialogs.js";
import { h } from "./dom.js";
import { assignments, lines, parseAssignments, plural, sum } from "./format.js";
import { refreshNow } from "./route.js";
import { mayOperate, maySignOff, maySteer } from "./session.js";
import { LIVE_INPUTS, LIVE_PARCELS, total } from "./statuses.js";

/** `run` resolves to the server's answer, or to nothing if the user backed out. */
export function button(label, run, style) {
  async function onclick() {
    try {
      const answer = await run();
      if (answer?.message) notify(answer.message);
    } catch (error) {
      notify(error.message, { failed: true });
    }
    refreshNow();
  }
  return h("button", { type: "button", class: style, "data-key": label, onclick }, label);
}

const allowed = ({ report, picture }, command) => picture.possible.includes(command) && maySteer(report);

const assignmentsField = (name, label, example) =>
  ({ name, label: `${label}, one KEY=VALUE a line`, placeholder: example });

/** The failed actions of the list that the workgraph is at; earlier failures are history. */
export function blockers({ report, actions }) {
  const list = { ApprovingBlocked: "Approving", Cancelling: "Cleaning" }[report.status] ?? report.status;
  return actions.filter((action) => action.list === list && action.result === "Failed");
}

export function workgraphCommands(scene) {
  const { report } = scene;
  const path = ["workgraphs", report.id];
  const over = (kind, statuses) => sum(report.transformations.map((m) => total(m[kind], statuses)));
  const running = plural(over("parcels", LIVE_PARCELS), "parcel");
  const done = plural(over("parcels", ["Done"]), "finished parcel");
  const plain = (name, label, style) =>
    allowed(scene, name) && button(label, () => post([...path, name]), style);
  const destructive = (name, verb, text) =>
    allowed(scene, name) && button(`${verb}…`, () => ask(
      { title: `${verb} ${report.name}?`, text, verb: `${verb} the workgraph`, destroys: true },
      () => post([...path, name])), "danger");
  const signOff = blockers(scene).find((action) => action.name === "ManualApproval");
  return {
    start: plain("start", "Start", "primary"),
    approve: signOff && maySignOff(report, signOff) &&
      button("Sign off", () => post([...path, "approve"]), "primary"),
    endScout: plain("end-scout", "End scout"),
    extendScout: allowed(scene, "extend-scout") && button("Extend scout…", () => ask({
      title: "Scout further",
      verb: "Extend",
      fields: [{ name: "sample", label: "Sample, in the feeder's own unit", type: "number", step: "any", placeholder: "Double" }],
    }, ({ sample }) => post([...path, "extend-scout"], { sample: sample ? Number(sample) : null }))),
    reopen: plain("reopen", "Reopen"),
    drain: plain("drain", "Drain"),
    halt: destructive("halt", "Halt",
      `This stops ${running} and writes off ${plural(over("inputs", LIVE_INPUTS), "input")}. What has been made is kept.`),
    archive: destructive("archive", "Archive",
      `This removes the intermediate files, logs and records of ${done}. The outputs are kept.`),
    cancel: destructive("cancel", "Cancel", `This stops ${running} and removes the outputs of ${done}.`),
  };
}

export function stepCommands(scene, transformation) {
  const path = stepPath(scene.report, transformation);
  const when = (status, name) => transformation.status === status && allowed(scene, name);
  return {
    pause: when("Active", "pause") && button("Pause", () => post([...path, "pause"])),
    resume: when("Paused", "resume") && button("Resume", () => post([...path, "resume"])),
    flush: when("Active", "flush") && button("Flush…", () => ask({
      title: `Flush ${transformation.name}`,
      text: "The packer makes parcels of the inputs that it is holding back.",
      verb: "Flush",
      fields: [assignmentsField("where", "Only inputs with these descriptor values", "All inputs")],
    }, ({ where }) => post([...path, "flush"], { where: parseAssignments(where) }))),
    requirements: allowed(scene, "requirements") && button("Set…", () => ask({
      title: `Requirements of ${transformation.name}`,
      text: "They apply to its future parcels.",
      verb: "Set",
      fields: [{ ...assignmentsField("changes", "Changes", "priority=5\nmemory_mb=4000"), required: true }],
    }, ({ changes }) => send("PATCH", [...path, "requirements"], { body: parseAssignments(changes) }))),
    add: allowed(scene, "inputs") && button("Add inputs…", () => ask({
      title: `Add inputs to ${transformation.name}`,
      text: "Name catalogued files, or give only a descriptor to add a seed.",
      verb: "Add",
      fields: [{ name: "lfns", label: "LFNs, one a line" }, assignmentsField("descriptor", "Descriptor")],
    }, (values) => post([...path, "inputs"], { inputs: newInputs(values) }))),
  };
}

function newInputs(values) {
  const lfns = lines(values.lfns);
  const descriptor = parseAssignments(values.descriptor);
  if (!lfns.length && !lines(values.descriptor).length) throw new Error("Give an LFN or a descriptor.");
  return (lfns.length ? lfns : [null]).map((lfn) => ({ lfn, descriptor }));
}

export function feederCommands(scene, { feeder, name }) {
  if (!allowed(scene, "feeder")) return [];
  const change = (body) => post(["workgraphs", scene.report.id, "feeders", name], body);
  return [
    button("Set…", () => ask({
      title: `Feeder of ${feeder.input}`,
      verb: "Set",
      fields: [{ ...assignmentsField("args", "Changes", assignments(feeder.args).join("\n")), required: true }],
    }, ({ args }) => change({ change: "set", args: parseAssignments(args) }))),
    feeder.enabled
      ? button("Disable", () => change({ change: "disable" }))
      : button("Enable", () => change({ change: "enable" })),
    button("Rewind", () => change({ change: "rewind" })),
  ];
}

/** Reset and write off the inputs that a selection means. */
export function inputCommands(scene, transformation, selection) {
  if (!allowed(scene, "inputs")) return [];
  const path = [...stepPath(scene.report, transformation), "inputs"];
  async function writeOff() {
    const { message, causes, confirmed } = await post([...path, "write-off"], selection, { dry_run: true });
    const reasons = Object.entries(causes).map(([reason, count]) => ` ${count} × ${reason}.`);
    const text = `${message} They will never be processed.${reasons.join("")}`;
    return ask({ title: "Write off these inputs?", text, verb: "Write off", destroys: true },
      () => post([...path, "write-off"], { ...selection, confirmed }));
  }
  return [
    selection.status === "Problematic" && button("Reset", () => post([...path, "reset"], selection)),
    ["Problematic", "Unassigned"].includes(selection.status) && button("Write off…", writeOff, "danger"),
  ];
}

export function parcelCommands(scene, { id, status, input_count }) {
  if (!mayOperate() || !allowed(scene, "parcels") || !LIVE_PARCELS.includes(status)) return [];
  const [name, verb, text] = status === "Completing"
    ? ["fail", "Fail", "This discards whatever its job made."]
    : ["cancel", "Cancel", `This stops its job and writes off its ${plural(input_count, "input")}.`];
  return button(`${verb} parcel…`, () => ask(
    { title: `${verb} parcel ${id}?`, text, verb: `${verb} the parcel`, destroys: true },
    () => post(["parcels", id, name])), "danger");
}

export function actionCommands(scene, action) {
  if (!allowed(scene, "actions") || !blockers(scene).includes(action)) return [];
  if (action.name === "ManualApproval") return [];
  const mend = (verb) => post(["workgraphs", scene.report.id, "actions", verb], { action: String(action.id) });
  return [
    button("Rerun", () => mend("rerun")),
    button("Force…", () => ask(
      { title: `Take ${action.name} as Passed?`, text: action.message, verb: "Force", destroys: true },
      () => mend("force")), "danger"),
  ];
}

export const recoverCommand = () => mayOperate() && button("Recover stranded parcels", () => post(["recover"]), "plain");
