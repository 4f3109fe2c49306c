// The event log, newest first.

import { h } from "../dom.js";
import { moment } from "../format.js";
import { changed } from "../route.js";
import { badge } from "../statuses.js";

export const EVENTS_SHOWN = 40;

export function eventLog(events, { before }) {
  const older = events.length > EVENTS_SHOWN && events[EVENTS_SHOWN - 1].id;
  return h("section.panel.events", { "aria-label": "Event log" },
    h("header", h("h2", "Event log"),
      h("div.controls",
        before && h("a", { href: changed({ before: null }), "data-key": "newest" }, "Newest"),
        older && h("a", { href: changed({ before: older }), "data-key": "older" }, "Older"))),
    h("ol", { tabindex: 0, "aria-label": "Events" }, events.slice(0, EVENTS_SHOWN).map(entry)));
}

const entry = ({ id, at, transformation, author, message, new_status }) =>
  h("li", { "data-key": id },
    h("time", { datetime: at }, moment(at)),
    h("div",
      h("p", h("strong", transformation ?? "workgraph"), new_status && badge(new_status), author !== "core" && h("span.author", author)),
      h("p", message)));
