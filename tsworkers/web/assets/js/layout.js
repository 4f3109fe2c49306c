// Placing boxes and the arrows between them.

import { Graph, layout } from "../vendor/dagre/dagre.esm.js";
import { h } from "./dom.js";

const MARGIN = 8;
const layouts = new Map();

/** `nodes` are `{id, width, height}` and `edges` are `{from, to}`. Gives each box its corner. */
export function arrange(nodes, edges, options) {
  const key = JSON.stringify([nodes, edges, options]);
  if (!layouts.has(key)) layouts.set(key, compute(nodes, edges, options));
  return layouts.get(key);
}

function compute(nodes, edges, options) {
  const graph = new Graph().setGraph({ marginx: MARGIN, marginy: MARGIN, ...options });
  for (const { id, width, height } of nodes) graph.setNode(id, { width, height });
  for (const { from, to } of edges) graph.setEdge(from, to, {});
  layout(graph);
  // The library's own bounds leave out an arrow that goes round the outside.
  const reach = edges.flatMap(({ from, to }) => graph.edge(from, to).points.map(({ x }) => x));
  const shift = Math.max(0, MARGIN - Math.min(...reach));
  const shifted = ({ x, y }) => ({ x: x + shift, y });
  const boxes = new Map(nodes.map(({ id, width, height }) => {
    const { x, y } = shifted(graph.node(id));
    return [id, { x, y, width, height, left: x - width / 2, top: y - height / 2 }];
  }));
  const routes = edges.map((edge) => ({ ...edge, points: graph.edge(edge.from, edge.to).points.map(shifted) }));
  const width = shift + Math.max(graph.graph().width, MARGIN + Math.max(...reach));
  return { width, height: graph.graph().height, boxes, routes };
}

/** A line that leaves and reaches each point vertically. */
export const falling = ([first, ...rest]) =>
  rest.reduce((d, { x, y }, index) => {
    const from = rest[index - 1] ?? first;
    const middle = (from.y + y) / 2;
    return `${d}C${from.x} ${middle} ${x} ${middle} ${x} ${y}`;
  }, `M${first.x} ${first.y}`);

/** A line from the first point to the last that bends towards the others. */
export const rounded = ([first, ...rest]) =>
  rest.reduce((d, { x, y }, index) => {
    const next = rest[index + 1];
    return next ? `${d}Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}` : `${d}L${x} ${y}`;
  }, `M${first.x} ${first.y}`);

/** A line with a head at `tip`, pointing away from `behind`. */
export function arrow(d, behind, tip, attributes = {}) {
  const angle = (Math.atan2(tip.y - behind.y, tip.x - behind.x) * 180) / Math.PI;
  return h("g.arrow", attributes,
    h("path.line", { d }),
    h("path.head", { d: "M0 0l-7-4v8z", transform: `translate(${tip.x} ${tip.y}) rotate(${angle})` }));
}
