// The operator's commands, as buttons. The server says which are possible; the user's role may hide more.

import { post, send, transformationPath } from "./api.js";
import { ask, notify } from "./dialogs.js";
import { h } from "./dom.js";
import { assignments, lines, parseAssignments, plural } from "./format.js";
import { refreshNow } from "./route.js";
import { mayOperate, maySignOff, maySteer } from "./session.js";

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

/** `subject` is the report of a transformation, a parcel or an action. */
const allowed = ({ report }, subject, command) => subject.commands.includes(command) && maySteer(report);

const assignmentsField = (name, label, example) =>
  ({ name, label: `${label}, one KEY=VALUE a line`, placeholder: example });

/** By name: those that take no argument, as the server offers them, then `extend-scout`. */
export function workgraphCommands({ report, picture, actions }) {
  const path = ["workgraphs", report.id];
  const commands = {};
  for (const { name, warning } of maySteer(report) ? report.commands : []) {
    const label = name[0].toUpperCase() + name.slice(1).replaceAll("-", " ");
    const run = () => post([...path, name]);
    const question = { title: `${label} ${report.name}?`, text: warning, verb: `${label} the workgraph`, destroys: true };
    commands[name] = warning
      ? button(`${label}…`, () => ask(question, run), "danger")
      : button(label, run, name === "start" ? "primary" : undefined);
  }
  // A sign-off has a role of its own.
  const signOff = actions.find((action) => action.commands.includes("approve"));
  commands.approve = signOff && maySignOff(report, signOff) &&
    button("Sign off", () => post([...path, "approve"]), "primary");
  const extend = picture.possible.includes("extend-scout") && maySteer(report) && button("Extend scout…", () => ask({
    title: "Scout further",
    verb: "Extend",
    fields: [{ name: "sample", label: "Sample, in the feeder's own unit", type: "number", step: "any", placeholder: "Double" }],
  }, ({ sample }) => post([...path, "extend-scout"], { sample: sample ? Number(sample) : null })));
  return { extend, ...commands };
}

export function transformationCommands(scene, transformation) {
  const path = transformationPath(scene.report, transformation);
  const may = (name) => allowed(scene, transformation, name);
  return {
    pause: may("pause") && button("Pause", () => post([...path, "pause"])),
    resume: may("resume") && button("Resume", () => post([...path, "resume"])),
    flush: may("flush") && button("Flush…", () => ask({
      title: `Flush ${transformation.name}`,
      text: "The packer makes parcels of the inputs that it is holding back.",
      verb: "Flush",
      fields: [assignmentsField("where", "Only inputs with these descriptor values", "All inputs")],
    }, ({ where }) => post([...path, "flush"], { where: parseAssignments(where) }))),
    requirements: may("requirements") && button("Set…", () => ask({
      title: `Requirements of ${transformation.name}`,
      text: "They apply to its future parcels.",
      verb: "Set",
      fields: [{ ...assignmentsField("changes", "Changes", "priority=5\nmemory_mb=4000"), required: true }],
    }, ({ changes }) => send("PATCH", [...path, "requirements"], { body: parseAssignments(changes) }))),
    add: may("inputs") && button("Add inputs…", () => ask({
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

export function feederCommands(scene, transformation) {
  const { feeder, name } = transformation;
  if (!allowed(scene, transformation, "feeder")) return [];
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
  if (!allowed(scene, transformation, "inputs")) return [];
  const path = [...transformationPath(scene.report, transformation), "inputs"];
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

export function parcelCommands({ id, commands, input_count }) {
  if (!mayOperate() || !commands.length) return [];
  const [name, verb, text] = commands.includes("fail")
    ? ["fail", "Fail", "This discards whatever its job made."]
    : ["cancel", "Cancel", `This stops its job and writes off its ${plural(input_count, "input")}.`];
  return button(`${verb} parcel…`, () => ask(
    { title: `${verb} parcel ${id}?`, text, verb: `${verb} the parcel`, destroys: true },
    () => post(["parcels", id, name])), "danger");
}

export function actionCommands(scene, action) {
  if (!allowed(scene, action, "force")) return [];
  const mend = (verb) => post(["workgraphs", scene.report.id, "actions", verb], { action: String(action.id) });
  return [
    button("Rerun", () => mend("rerun")),
    button("Force…", () => ask(
      { title: `Take ${action.name} as Passed?`, text: action.message, verb: "Force", destroys: true },
      () => mend("force")), "danger"),
  ];
}

export const recoverCommand = () => mayOperate() && button("Recover stranded parcels", () => post(["recover"]), "plain");
