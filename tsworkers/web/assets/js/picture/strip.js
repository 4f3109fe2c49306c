// The workgraph's states in a row, with the current one lit.

import { h } from "../dom.js";
import { icon, look } from "../statuses.js";

const USUAL = ["New", "Scouting", "Approving", "Active", "Finalizing", "Completed", "Archiving", "Archived"];
const CANCELLED = ["Cancelling", "Cancelled"];

export function strip({ status, history, closing }) {
  const ahead = CANCELLED.includes(status) ? CANCELLED : USUAL;
  const position = ahead.indexOf(status.replace("Blocked", ""));
  const every = [...USUAL, ...CANCELLED];
  const past = every.slice(0, every.indexOf(ahead[position])).filter((state) => history.includes(state));
  const note = closing && status === "Active" && `, ${closing}ing`;
  return h("ol.strip", { "aria-label": "States" },
    past.map((state) => h("li.past", icon("check"), state)),
    h("li.now", { class: look(status).tone, "aria-current": "step" }, icon(look(status).shape), status, note),
    ahead.slice(position + 1).map((state) => h("li", state)));
}
