// The graph, from the input queries at the top to the deliverables at the bottom.

import { h } from "../dom.js";
import { assignments, plural } from "../format.js";
import { arrange, arrow, falling } from "../layout.js";
import { changed, within } from "../route.js";
import { icon, mark } from "../statuses.js";
import { card, CARD } from "./card.js";

const TERMINAL = { width: 240, height: 46 };
const PORT_GAP = 28;
// Any wider, and the event log goes underneath.
const ROOM_BESIDE_LOG = 720;
// The margins and borders around the graph.
const FRAME = 76;
const LEGEND = ["Processed", "Assigned", "Failed", "Problematic", "Split", "Unassigned", "delayed", "NotProcessed"];
const ARROWS = { partners: "joins", after: "waits for" };

export function graph(scene, { zoom }) {
  const { nodes, edges } = parts(scene);
  // Reversed, since the layout places siblings from right to left. Long arrows need more room.
  const { width, height, boxes, routes } = arrange(
    nodes.map(({ id, size }) => ({ id, ...size })).reverse(),
    edges.toReversed(),
    { ranksep: edges.length > 6 ? 60 : 38, nodesep: 22, edgesep: 20 });
  const busy = new Set(nodes.filter((node) => node.busy).map((node) => node.id));
  // In reading order, which is also the order of the Tab key.
  nodes.sort((a, b) => boxes.get(a.id).y - boxes.get(b.id).y || boxes.get(a.id).x - boxes.get(b.id).x);
  const wide = width > ROOM_BESIDE_LOG;
  return h("section.panel.graph", { "aria-label": "Graph", class: wide && "wide" },
    h("div.viewport", h("div.canvas", { class: !zoom && "fitted", style: { "--width": width, "--height": height } },
      h("svg.edges", { width, height, "aria-hidden": "true" }, routes.map((route) => edge(route, { routes, boxes }, busy))),
      nodes.map(({ id, element }) => h("div.node", { "data-key": id, style: placed(boxes.get(id)) }, element)))),
    h("footer.legend",
      LEGEND.map((status) => h("span.tally", mark(status), status)),
      Object.entries(ARROWS).map(([kind, text]) => edges.some((edge) => edge.kind === kind) && key(kind, text)),
      width + FRAME > innerWidth && h("a", { href: changed({ zoom: zoom ? null : "full" }) }, zoom ? "Fit to window" : "Full size")));
}

const key = (kind, text) =>
  h("span.tally", h("svg", { width: 24, height: 8, "aria-hidden": "true" },
    arrow("M0 4h18", { x: 0, y: 4 }, { x: 24, y: 4 }, { class: kind })), text);

const placed = (box) =>
  Object.fromEntries(["left", "top", "width", "height"].map((side) => [side, `${box[side]}px`]));

function parts(scene) {
  const { report, picture } = scene;
  const nodes = [];
  const edges = [];
  function connect(from, to, kind) {
    // Of several links between the same two boxes, the first says the most.
    if (!edges.some((edge) => edge.from === from && edge.to === to)) edges.push({ from, to, kind });
  }
  for (const transformation of report.transformations) {
    const id = `step ${transformation.name}`;
    const { links, evaluates } = picture.flows[transformation.name];
    nodes.push({ id, size: CARD, element: card(scene, transformation), busy: transformation.parcels.Assigned });
    if (evaluates) nodes.push({ id: `input ${transformation.feeder.input}`, size: TERMINAL, element: query(transformation) });
    for (const { source, name, kind } of links) connect(`${source} ${name}`, id, kind);
  }
  for (const output of picture.deliverables) {
    const id = `output ${output.name}`;
    nodes.push({ id, size: TERMINAL, element: deliverable(output) });
    for (const name of output.steps) connect(`step ${name}`, id, "files");
  }
  return { nodes, edges };
}

const terminal = (href, shape, name, text) =>
  h("a.terminal", { href, title: text }, icon(shape), h("span", h("strong", name), h("span.quiet", text)));

const query = ({ name, feeder }) =>
  terminal(within({ step: name }), "search", feeder.input, [feeder.name, ...assignments(feeder.args)].join(" "));

const deliverable = ({ name, files }) => terminal(within({ output: name }), "box", name, plural(files, "file"));

/** Where an arrow meets a box: side by side with the others, in the order of their far ends. */
function port(box, route, sharing, farEnd) {
  const order = sharing.toSorted((a, b) => farEnd(a).x - farEnd(b).x);
  const gap = Math.min(PORT_GAP, box.width / 2 / order.length);
  return box.x + gap * (order.indexOf(route) - (order.length - 1) / 2);
}

/** From the bottom of one box to the top of the other, straight past the ranks in between. */
function edge(route, { routes, boxes }, busy) {
  const { from, to, kind, points } = route;
  const [source, target] = [boxes.get(from), boxes.get(to)];
  const rankHeight = (y) => Math.max(0, ...[...boxes.values()].filter((box) => box.y === y).map((box) => box.height));
  const through = (x, y) => [{ x, y: y - rankHeight(y) / 2 }, { x, y: y + rankHeight(y) / 2 }];
  const start = port(source, route, routes.filter((r) => r.from === from), (r) => r.points[2]);
  const end = port(target, route, routes.filter((r) => r.to === to), (r) => r.points.at(-3));
  const neck = { x: end, y: target.top - 6 };
  const d = falling([
    { x: start, y: source.top + source.height },
    through(start, source.y)[1],
    // The layout gives a point for each rank that is passed, and for each gap between two.
    ...points.slice(1, -1).filter((_, index) => index % 2).flatMap(({ x, y }) => through(x, y)),
    { x: end, y: through(end, target.y)[0].y - 6 },
    neck,
  ]);
  return arrow(d, neck, { x: end, y: target.top }, { class: kind === "files" ? busy.has(from) && "busy" : kind });
}
