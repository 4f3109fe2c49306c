// The workgraph's states in a row, with the current one lit.

import { h } from "../dom.js";
import { icon, look } from "../statuses.js";

const USUAL = ["New", "Scouting", "Approving", "Active", "Finalizing", "Completed", "Archiving", "Archived"];
const CANCELLED = ["Cancelling", "Cancelled"];

export function strip({ status, history, closing }) {
  const been = new Set(["New", ...history]);
  const states = CANCELLED.includes(status)
    ? [...USUAL.filter((state) => been.has(state)), ...CANCELLED]
    : USUAL.map((state) => (`${state}Blocked` === status ? status : state));
  const now = states.indexOf(status);
  return h("ol.strip", { "aria-label": "States" }, states.map((state, index) => {
    if (index === now) {
      const note = closing && status === "Active" && `, ${closing}ing`;
      return h("li.now", { class: look(state).tone, "aria-current": "step" }, icon(look(state).shape), state, note);
    }
    if (index > now) return h("li", state);
    return been.has(state)
      ? h("li.past", icon("check"), state)
      : h("li.skipped", state, h("span.unseen", " (skipped)"));
  }));
}
