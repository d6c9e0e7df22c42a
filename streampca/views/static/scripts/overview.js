// The first view: the totals, keys against time, and the incidents and drift that pass the filters.

import { parsed } from "./axis.js";
import { h } from "./dom.js";
import { commonFeature, grouped } from "./groups.js";
import { card, count, driftEntry, incidentEntry, list, name, tiles } from "./parts.js";
import { link } from "./route.js";
import { timeline } from "./timeline.js";

const UNFOLDED = 3; // members of a group that show before it is opened
const PERIODS = { hour: 3600, day: 86_400, week: 604_800 };

export function overviewView(overview, filters) {
  const shown = filtered(overview, filters);
  const narrowed = ["search", "feature", "last", "from", "to"].some((filter) => filters[filter]);
  const none = (absent) => (narrowed ? "Nothing passes these filters." : overview.judged ? absent : "Not judged yet.");
  const { label, note, tone } = overview.verdict;
  return [
    h(`div.verdict.${tone}`, null, h("h2", { tabindex: -1 }, label), h("p.soft", null, note)),
    tiles(overview.tiles),
    overview.span && [filterBar(overview, filters, narrowed), timeline(overview, shown)],
    h(
      "div.columns",
      null,
      card(
        "incidents",
        "Incidents",
        shown.incidents.length > 0 &&
          `${shown.incidents.length.toLocaleString("en")}, open ones first, then by severity`,
        list("incidents", shown.groups, groupEntry, none("None.")),
      ),
      card(
        "drifts",
        "Drift",
        "slow and lasting changes",
        list("drifts", shown.drifts, driftEntry, none("None confirmed."), 5),
      ),
    ),
  ];
}

function filtered(overview, { search = "", feature, last: period, from, to }) {
  const [first, last] = overview.span ?? [0, 1];
  const since = parsed(from, overview.timed) ?? (Object.hasOwn(PERIODS, period) ? last - PERIODS[period] : undefined);
  const until = parsed(to, overview.timed);
  const named = (key) => key.toLowerCase().includes(search.toLowerCase());
  const passes = (line) =>
    named(line.key) &&
    (!feature || line.features?.includes(feature)) &&
    !(line.start > until) &&
    !((line.end ?? last) < since);
  const [incidents, drifts, labels] = [overview.incidents, overview.drifts, overview.labels].map((lines) =>
    lines.filter(passes),
  );
  const groups = grouped(incidents, overview.timed);

  // Keys follow the list, so that a group's lanes lie together. The rest come by their state.
  const rows = new Map(overview.keys.filter(([key]) => named(key)).map((row) => [row[0], row]));
  const troubled = [...groups.flatMap(({ members }) => members), ...drifts].map(({ key }) => key);
  const keys = [...new Set([...troubled, ...(feature ? [] : rows.keys())])].map((key) => rows.get(key));
  const start = since ?? first;
  return { span: [start, Math.max(until ?? last, start + 1)], keys, incidents, groups, drifts, labels };
}

function filterBar(overview, filters, narrowed) {
  const blamed = [...overview.incidents, ...overview.drifts].flatMap(({ features }) => features);
  const features = [...new Set(filters.feature ? [filters.feature, ...blamed] : blamed)].sort();
  const field = (label, input) => h("label", { "data-id": label }, h("small", null, label), input);
  const type = overview.timed ? "datetime-local" : "number";
  const time = (filter) => h("input", { name: filter, type, step: 1, value: filters[filter] });
  const option = (filter) => (value) => h("option", { value, selected: value === filters[filter] }, value);
  const choice = (filter, values) =>
    h("select", { name: filter }, h("option", { value: "" }, "Any"), values.map(option(filter)));
  return h(
    "div.filters",
    { role: "search" },
    overview.keyed &&
      field("Key", h("input", { name: "search", type: "search", placeholder: "Any", value: filters.search })),
    field("Feature", choice("feature", features)),
    overview.timed && field("Last", choice("last", Object.keys(PERIODS))),
    field("From", time("from")),
    field("To", time("to")),
    narrowed && h("a", { href: link() }, "Clear"),
  );
}

function groupEntry({ first, members, keys }) {
  if (keys === 1) return incidentEntry(first);
  const feature = commonFeature(members);
  const rest = members.slice(UNFOLDED);
  return h(
    "li.group",
    { "data-id": `group ${first.id}` },
    h(
      "p",
      null,
      h("b", null, `${count(keys, "key")} began together`),
      `, ${first.began}`,
      feature && [", led by ", name(feature)],
    ),
    h("ul.entries", null, members.slice(0, UNFOLDED).map(incidentEntry)),
    rest.length > 0 &&
      h(
        "details",
        null,
        h("summary", null, `${rest.length.toLocaleString("en")} more`),
        list(`group ${first.id}`, rest, incidentEntry),
      ),
  );
}
