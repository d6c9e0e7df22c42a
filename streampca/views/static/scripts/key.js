// One key: its incidents, its score and its drift, and one step down, its model.

import { h } from "./dom.js";
import { back, card, driftEntry, incidentEntry, list, meter, name, notes, pill, tiles } from "./parts.js";
import { plot } from "./plot.js";

/** `page` is null for a key whose figures are not at hand: another worker's, or past a report's size. */
export function keyView(overview, [key, state], page) {
  const [incidents, drifts] = [overview.incidents, overview.drifts].map((lines) =>
    lines.filter((line) => line.key === key),
  );
  const none = state === "warming" ? "Not judged yet." : "None.";
  return [
    back(),
    h("div.verdict", null, h("h2", { tabindex: -1 }, name(key)), h("p.soft", null, pill(overview.states[state]))),
    page ? [notes(page.notes, "warn"), tiles(page.facts)] : notes([overview.omitted]),
    card("incidents", "Incidents", "", list(`incidents ${key}`, incidents, incidentEntry, none, 8)),
    page
      ? keyDetails(page, drifts)
      : drifts.length > 0 && card("drift", "Drift", "", list("drift", drifts, driftEntry)),
  ];
}

export function keyDetails({ key, progress, score, drift, model }, drifts = []) {
  return [
    progress && h("section.card", { id: "progress" }, meter(progress), h("p.soft", null, progress.note)),
    score && card("score", "Score", score.hint, plot(`score ${key}`, score.figure, "The score against its limit")),
    drift && driftCard(drift, drifts),
    model && [h("h3.step", null, "The model", h("small", null, model.summary)), modelView(model, key)],
  ];
}

function driftCard({ verdict, changes, sizes }, drifts) {
  return card(
    "drift",
    "Drift now",
    "against the reference",
    h(
      "div.columns",
      null,
      h(
        "div",
        null,
        h("p", null, pill(verdict), verdict.note),
        h(
          "ul.changes",
          null,
          changes.map((change) => h("li", null, change)),
        ),
        drifts.length > 0 && list("drift", drifts, driftEntry, "", 4),
      ),
      h("div", null, sizes.map(meter)),
    ),
  );
}

export function modelView({ scree, scatter, loadings }, key = "") {
  const chart = (id, { title, hint, figure }) => card(id, title, hint, plot(`${id} ${key}`, figure, title));
  return h("div.model", null, chart("scree", scree), chart("scatter", scatter), loadingsCard(loadings));
}

function loadingsCard({ hint, components, shares, features, weights }) {
  const heading = (component, place) => h("th", { scope: "col" }, component, h("small", null, shares[place]));
  const cell = (weight) =>
    h(weight < 0 ? "td.minus" : "td", { style: `--weight: ${Math.abs(weight)}` }, weight.toFixed(2));
  const row = (feature, place) => h("tr", null, h("th", { scope: "row" }, name(feature)), weights[place].map(cell));
  const table = h(
    "table",
    null,
    h("thead", null, h("tr", null, h("td"), components.map(heading))),
    h("tbody", null, features.map(row)),
  );
  return card(
    "loadings",
    "Loadings",
    hint,
    h("div.scroll", { tabindex: 0, role: "group", "aria-label": "Loadings" }, table),
  );
}
