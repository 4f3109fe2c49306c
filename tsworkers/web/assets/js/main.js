// The loop: read the route, ask the API, draw, and do it again.

import { ApiError, token } from "./api.js";
import { h, patch } from "./dom.js";
import { boardPage } from "./pages/board.js";
import { problemPage, signInPage } from "./pages/problems.js";
import { workgraphPage } from "./pages/workgraph.js";
import { address, changed, route, within } from "./route.js";
import { identify, me } from "./session.js";
import { icon } from "./statuses.js";

const SHORTEST_PAUSE_MS = 1000;
// Waiting this many times as long as the answers took keeps a slow server from being swamped.
const PATIENCE = 4;

const root = document.documentElement;
const main = document.querySelector("main");
const drawer = document.querySelector("#detail");
let turn = 0;
let timer;
let shown = {};

async function refresh() {
  const mine = ++turn;
  const began = performance.now();
  clearTimeout(timer);
  takeToken();
  const view = route();
  const { page, outage } = await load(view);
  if (mine !== turn) return;
  // Through an outage, what was last known stays on screen.
  if (!outage || !main.hasChildNodes() || address(shown) !== address(view)) draw(page);
  if (shown.workgraph !== view.workgraph) scrollTo(0, 0);
  shown = view;
  drawSession(outage);
  if (page.final || document.hidden) return;
  timer = setTimeout(refresh, Math.max(SHORTEST_PAUSE_MS, PATIENCE * (performance.now() - began)));
}

/** A printed link's token moves out of the address bar and the history. */
function takeToken() {
  if (!route().token) return;
  token.set(route().token);
  history.replaceState(null, "", changed({ token: null }));
}

async function load(view) {
  try {
    await identify();
    return { page: await (view.workgraph ? workgraphPage(view) : boardPage(view)) };
  } catch (error) {
    if (!(error instanceof ApiError)) reportError(error);
    if (error.status === 401) return { page: signInPage() };
    return { page: problemPage(error), outage: error.status === 0 || error.status >= 500 };
  }
}

function draw({ title, content, detail }) {
  document.title = `${title} · tsworkers`;
  patch(main, content);
  patch(drawer.firstChild, detail);
  if (detail && !drawer.open) drawer.showModal();
  if (!detail && drawer.open) drawer.close();
}

function drawSession(outage) {
  const user = me();
  patch(document.querySelector("#session"),
    outage
      ? h("span.badge.red", { role: "alert" }, icon("alert"), "No connection. Trying again…")
      : user && h("span.live", "Live"),
    user && h("span.user", { title: user.roles.join(", ") }, icon("person"), user.name),
    user && token.get() && h("button.plain", { onclick: signOut, "data-key": "out" }, "Sign out"),
    h("button.plain", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, icon("contrast")));
}

function signOut() {
  token.forget();
  refresh();
}

function switchTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  const current = root.style.colorScheme || (dark ? "dark" : "light");
  root.style.colorScheme = localStorage.theme = current === "dark" ? "light" : "dark";
}

root.style.colorScheme = localStorage.theme ?? "";
drawer.addEventListener("click", ({ target }) => target === drawer && drawer.close());
drawer.onclose = () => {
  // If it still has content, it was the user who closed it.
  if (drawer.firstChild.hasChildNodes()) location.hash = within({});
};
// The style sheet shrinks a wide graph to fit this.
new ResizeObserver(([{ contentRect }]) => root.style.setProperty("--room", contentRect.width)).observe(main);
addEventListener("hashchange", refresh);
addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
