// One incident: what broke, when and by how much, and the command that accepts it.

import { h } from "./dom.js";
import { grouped } from "./groups.js";
import { back, card, incidentEntry, list, name, notes, pill, severity, tiles } from "./parts.js";
import { plot } from "./plot.js";
import { link } from "./route.js";

/** The incident that an address means. An alert knows no id, so it asks for a key's `latest`. */
export function findIncident({ incidents }, { incident, key = "", kind }) {
  if (incident !== "latest") return incidents.find(({ id }) => id === incident);
  const own = incidents.filter((line) => line.key === key && (!kind || line.kind === kind));
  return own.toSorted((a, b) => (a.end == null) - (b.end == null) || a.start - b.start).at(-1);
}

/** `page` is null where a report had no room for it, and the overview's line is then all there is. */
export function incidentView(overview, listed, page) {
  const line = page?.line ?? listed;
  const others = grouped(overview.incidents, overview.timed)
    .find(({ members }) => members.includes(listed))
    .members.filter((member) => member !== listed);
  const earlier = overview.incidents.filter(({ key, id }) => key === line.key && id !== line.id);
  return [
    back(line.key && h("a", { href: link({ key: line.key }) }, name(line.key))),
    h(
      "div.verdict",
      null,
      h("h2", { tabindex: -1 }, line.key && [name(line.key), ": "], line.what),
      h("p.soft", null, pill(line.state), severity(line), page?.explanation ?? line.when),
    ),
    page ? [tiles(page.facts), evidence(page)] : notes([overview.omitted]),
    h(
      "div.columns.even",
      null,
      others.length > 0 && card("together", "Began together with", "", list("together", others, incidentEntry, "", 5)),
      earlier.length > 0 &&
        card("earlier", "Other incidents", line.key, list("earlier", earlier, incidentEntry, "", 5)),
      page?.command && accepting(page.command),
      page?.positions.length > 0 &&
        card("positions", "Worst events", "where to find them in the source", h("p", null, page.positions.join("; "))),
    ),
  ];
}

function evidence({ line, charts }) {
  const chart = ({ title, hint, figure }, place) =>
    card(`chart-${place}`, name(title), hint, plot(`${line.id} ${title}`, figure, `${title}: ${hint}`));
  return h("div.evidence", null, charts.map(chart));
}

function accepting(command) {
  const code = h("code");
  code.textContent = command; // exactly as the shell needs it, with nothing spelled out
  return card(
    "accept",
    "Was this normal?",
    "accepting it learns it, so that the same opens no incident again",
    h("div.command", null, code, h("button", { type: "button", "data-copy": true }, "Copy")),
  );
}

export function copyCommand(button) {
  // Unlike navigator.clipboard, this also works on a page that is served without TLS.
  getSelection().selectAllChildren(button.previousElementSibling);
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
}
