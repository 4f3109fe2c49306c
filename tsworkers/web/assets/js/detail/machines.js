// The state machines, drawn from the server's own transition tables.

import { get } from "../api.js";
import { h } from "../dom.js";
import { short } from "../format.js";
import { arrange, arrow, rounded } from "../layout.js";
import { changed } from "../route.js";
import { look } from "../statuses.js";
import { choices } from "../widgets.js";

const STATE = { width: 148, height: 32 };
const START = "start";
let machines;

export async function stateMachines(_, transformation, view) {
  const marks = {
    transformation: { current: transformation.status },
    input: { counts: transformation.inputs },
    parcel: { counts: transformation.parcels },
  };
  const entity = Object.hasOwn(marks, view.of) ? view.of : "transformation";
  const options = [["transformation", "Transformation"], ["input", "Inputs"], ["parcel", "Parcels"]];
  return [
    h("div.toolbar", choices("chips", "Machine", entity, options, (of) => changed({ of }))),
    await machine(entity, marks[entity]),
  ];
}

/** Lights the `current` state, or each state that `counts` has something in. */
export async function machine(entity, { current, counts = {} }) {
  machines ??= await get(["machines"]);
  const { states, initial, edges } = machines[entity];
  const { width, height, boxes, routes } = arrange(
    [{ id: START, width: 12, height: 12 }, ...states.map((id) => ({ id, ...STATE }))],
    [...initial.map((state) => [START, state]), ...edges].map(([from, to]) => ({ from, to })),
    { ranksep: 40, nodesep: 36, edgesep: 18 });
  const description = states.map((state) => {
    const next = edges.filter(([from]) => from === state).map(([, to]) => to);
    return `${state}${state === current ? ", the current state," : ""} ${next.length ? `goes to ${next.join(" or ")}` : "is final"}.`;
  });
  return h("svg.machine",
    { viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": description.join(" "), "data-key": entity },
    routes.map(({ points }) => arrow(rounded(points), points.at(-2), points.at(-1))),
    [...boxes].map(([state, { x, y, left, top, width, height }]) =>
      h("g.state", { class: state === START ? START : (state === current || counts[state] > 0) && `lit ${look(state).tone}` },
        h("rect", { x: left, y: top, width, height, rx: 8 }),
        state !== START && h("text", { x, y }, state, counts[state] && ` · ${short(counts[state])}`))));
}
