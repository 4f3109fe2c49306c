// The drawer over a workgraph's page: a step, a parcel, a file, an output or the checks.

import { ApiError } from "../api.js";
import { transformationCommands } from "../commands.js";
import { h } from "../dom.js";
import { route, within } from "../route.js";
import { badge, icon } from "../statuses.js";
import { choices } from "../widgets.js";
import { checks } from "./actions.js";
import { failures } from "./failures.js";
import { lineage, outputFiles } from "./files.js";
import { inputs } from "./inputs.js";
import { stateMachines } from "./machines.js";
import { overview } from "./overview.js";
import { parcel, parcels } from "./parcels.js";

const TABS = {
  status: ["Status", overview],
  failures: ["Failures", failures],
  inputs: ["Inputs", inputs],
  parcels: ["Parcels", parcels],
  machines: ["State machines", stateMachines],
};

export async function detail(scene, view) {
  const transformation = scene.report.transformations.find(({ name }) => name === view.step);
  if (transformation) return transformationDrawer(scene, transformation, view);
  if (view.lfn) return drawer({ title: "Lineage" }, () => lineage(view.lfn));
  if (view.output) return drawer({ title: view.output }, () => outputFiles(scene, view));
  if (view.checks) return drawer({ title: "Checks" }, () => checks(scene));
  return null;
}

function transformationDrawer(scene, transformation, view) {
  const tab = Object.hasOwn(TABS, view.tab) ? view.tab : "status";
  const { pause, resume, flush } = transformationCommands(scene, transformation);
  const tabs = Object.entries(TABS).map(([name, [label]]) => [name, label]);
  return drawer({
    title: transformation.name,
    beside: [badge(transformation.status), h("div.controls", pause, resume, flush)],
    below: choices("tabs", "Sections", tab, tabs, (name) => within({ step: transformation.name, tab: name })),
  }, () => {
    if (view.lfn) return lineage(view.lfn);
    return view.parcel ? parcel(scene, view.parcel) : TABS[tab][1](scene, transformation, view);
  });
}

async function drawer({ title, beside, below }, load) {
  const view = route();
  return [
    h("header.top",
      h("a.button.plain.close", { href: within({}), "aria-label": "Close" }, icon("cross")),
      h("h2", { id: "detail-title" }, title), beside),
    below,
    h("div.body", { "data-key": [view.step, view.tab, view.parcel, view.lfn].join() }, await refusalOr(load)),
  ];
}

/** A parcel or a file that is gone must not take the whole page with it. */
async function refusalOr(load) {
  try {
    return await load();
  } catch (error) {
    if (!(error instanceof ApiError && [400, 403, 404, 409].includes(error.status))) throw error;
    return h("p.refusal", error.message);
  }
}
