// Small pieces that several views share.

import { h } from "./dom.js";
import { assignments, value } from "./format.js";
import { changed, route } from "./route.js";

export const PAGE_ROWS = 25;

export const quiet = (text) => h("p.quiet", text);

export const section = (title, controls, ...content) =>
  h("section.block", { "data-key": title },
    h("header", h("h3", title), h("div.controls", controls)), content);

export const table = (headings, rows) =>
  h("div.scroller", h("table",
    h("thead", h("tr", headings.map((text) => h("th", { scope: "col" }, text)))),
    h("tbody", rows.map(([key, ...cells]) =>
      h("tr", { "data-key": key }, cells.map((cell) => h("td", cell)))))));

/** Names and values. A value is an element, or anything that JSON can hold. */
export const facts = (object) =>
  h("dl.facts", Object.entries(object).filter(([, v]) => v != null).map(([name, v]) =>
    [h("dt", name), h("dd", v instanceof Node ? v : value(v))]));

export const pairs = (object) => assignments(object).map((text) => [h("code", text), " "]);

export const link = (text, href) => h("a", { href }, String(text));

/** To a file's lineage. The folder that all of a workgraph's files share is left out. */
export const fileLink = (lfn) =>
  h("a.path", { href: changed({ lfn }), title: lfn }, lfn.replace(/^\/\w+\/[0-9a-f-]{36}\//, "…/"));

/** Links through rows that were asked for with `after`, and a limit of one more than a page. */
export function pager(rows) {
  const { after } = route();
  return h("nav.controls.pager", { "aria-label": "Pages" },
    after && h("a.button", { href: changed({ after: null }), "data-key": "first" }, "First page"),
    rows.length > PAGE_ROWS &&
      h("a.button", { href: changed({ after: rows[PAGE_ROWS - 1].id }), "data-key": "next" }, "Next page"));
}

export const pageQuery = ({ after }) => ({ after, limit: PAGE_ROWS + 1 });

/** One link for each `[value, text]` of a route's key, with the current one marked. */
export const choices = (kind, label, current, options, target) =>
  h(`nav.${kind}`, { "aria-label": label }, options.map(([option, ...text]) =>
    h("a", { href: target(option), "data-key": option, "aria-current": option === current && "true" }, text)));

/** A submit handler that is given the form's values. */
export const submitted = (handle) => (event) => {
  event.preventDefault();
  handle(Object.fromEntries(new FormData(event.currentTarget)));
};
