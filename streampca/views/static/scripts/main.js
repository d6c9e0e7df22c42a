// Shows the view that the address names: from a report's own file, or from a worker, over and over.

import { h, printable, update } from "./dom.js";
import { copyCommand, findIncident, incidentView } from "./incident.js";
import { keyDetails, keyView, modelView } from "./key.js";
import { overviewView } from "./overview.js";
import { back, lengthen, message, name, notes, pill, tiles } from "./parts.js";
import { drawPlots } from "./plot.js";
import { rewrite, route } from "./route.js";
import { live, read } from "./source.js";
import { dragToZoom } from "./timeline.js";

const REFRESH_MS = 2000;

const $ = (selector) => document.querySelector(selector);

let overview;
let latest = 0; // only the newest call of `show` may draw
let pressed = false; // a refresh under a held button would cut short a click or a zoom

async function view(at) {
  if (overview.model !== undefined) return [tiles(overview.tiles), overview.model && modelView(overview.model)];
  if (at.incident) {
    const line = findIncident(overview, at);
    if (line) return incidentView(overview, line, await read("incident", line.id));
    const title =
      at.incident === "latest"
        ? ["No incident is known", at.key && [" for ", name(at.key)]]
        : ["There is no incident ", name(at.incident)];
    return [back(), message(title, overview.unknown)];
  }
  if (at.key) {
    const row = overview.keys.find(([key]) => key === at.key);
    if (row) return keyView(overview, row, await read("key", at.key));
    return [back(), message(["There is no key ", name(at.key)], overview.unknown)];
  }
  const stream = !overview.keyed && (await read("key"));
  return [overviewView(overview, at), stream && [notes(stream.notes, "warn"), keyDetails(stream)]];
}

/** Draws the view. With `fresh`, it first asks for the overview again. */
async function show({ fresh = false, moved = false } = {}) {
  const call = ++latest;
  try {
    if (fresh || !overview) overview = await read("overview");
    // An alert's link becomes the incident's own, which stays right when it is passed on.
    const alerted = route().incident === "latest" && findIncident(overview, route());
    if (alerted) rewrite({ incident: alerted.id });
    const content = await view(route());
    if (call !== latest || (fresh && pressed)) return;
    document.title = printable(`${overview.title} · streampca`);
    update($("#title"), [name(overview.title)]);
    update($("#state"), [pill(overview.state)]);
    update($("main"), [
      ...h("div", null, notes(overview.warnings, "warn"), content.flat(3), notes(overview.notes)).children,
    ]);
    document.body.classList.remove("stale");
    if (moved) {
      scrollTo(0, 0);
      $("main h2")?.focus({ preventScroll: true });
    }
    await drawPlots();
  } catch (error) {
    if (!live) throw error;
    document.body.classList.add("stale");
    update($("#state"), [pill({ label: "The worker is not answering", tone: "bad" })]);
  }
}

async function refresh() {
  if (!overview || !(document.hidden || pressed)) await show({ fresh: true });
  if (live) setTimeout(refresh, REFRESH_MS);
}

const subject = (url) =>
  ["key", "incident"].map((part) => new URLSearchParams(new URL(url).hash.slice(1)).get(part)).join();

addEventListener("hashchange", ({ oldURL, newURL }) => show({ moved: subject(oldURL) !== subject(newURL) }));
addEventListener("resize", () => show());
addEventListener("input", ({ target }) => {
  rewrite({ ...route(), [target.name]: target.value });
  show();
});
addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copyCommand(target);
  if (target.matches("[data-list]")) {
    lengthen(target.dataset);
    show();
  }
});
addEventListener("pointerdown", (event) => {
  pressed = event.button === 0;
  dragToZoom(event);
});
for (const type of ["pointerup", "pointercancel", "blur"]) {
  addEventListener(type, () => {
    pressed = false;
  });
}
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
refresh();
