// The pieces that several views share. Their content is defined in content.py.

import { h } from "./dom.js";
import { link } from "./route.js";

const MORE = 200; // entries that one press adds to a list

const lengths = new Map(); // of the lists that the reader has lengthened

export const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

export const name = (text) => h("bdi.name", null, text);

export const pill = ({ label, tone }) => h(`span.pill.${tone}`, null, label);

export const card = (id, title, hint, ...content) =>
  h("section.card", { id }, h("h3", null, title, hint && h("small", null, hint)), content);

export const notes = (texts, tone = "plain") =>
  texts.length > 0 &&
  h(
    `ul.notes.${tone}`,
    null,
    texts.map((text) => h("li", null, text)),
  );

export const tiles = (facts) =>
  h(
    "dl.tiles",
    null,
    facts.map(({ label, value, note, tone }) =>
      h(
        `div.${tone}`,
        { "data-id": label },
        h("dt", null, label),
        h("dd", null, h("b", null, value), h("small", null, note)),
      ),
    ),
  );

export const meter = ({ label, value, tone, fill }) =>
  h(
    `div.meter.${tone}`,
    null,
    h("span", null, label),
    h("b", null, value),
    h("div.bar", null, h("i", { style: `width: ${100 * fill}%` })),
  );

/** The first entries of a long list, and a button for more. `draw` is called only for those shown. */
export function shortened(id, entries, first, draw) {
  const length = lengths.get(id) ?? first;
  const left = entries.length - length;
  const more = `Show ${Math.min(left, MORE)} more of ${entries.length.toLocaleString("en")}`;
  const button = left > 0 && h("button.more", { type: "button", "data-list": id, "data-length": length + MORE }, more);
  return [entries.slice(0, length).map(draw), button];
}

export const lengthen = ({ list, length }) => lengths.set(list, Number(length));

/** An incident or a period of drift as a sentence that links to its view. */
function entry(line, address, mark) {
  const sentence = h(
    "a",
    { href: link(address) },
    line.key && [name(line.key), ": "],
    line.what,
    ", ",
    h("span.soft", null, `${line.when}.`),
  );
  return h("li.entry", { "data-id": line.id }, mark, sentence, pill(line.state));
}

export const severity = ({ level }) => h(`span.level.${level}`, null, level);

export const incidentEntry = (line) => entry(line, { incident: line.id }, severity(line));

export const driftEntry = (line) => entry(line, { key: line.key });

export function list(id, lines, draw, none, first = 20) {
  if (!lines.length) return h("p.soft", null, none);
  const [entries, more] = shortened(id, lines, first, draw);
  return [h("ul.entries", null, entries), more];
}

export const message = (title, text) =>
  h("section.card", { id: "message", role: "alert" }, h("h2", { tabindex: -1 }, title), h("p.soft", null, text));

export const back = (...more) =>
  h("nav.crumbs", { "aria-label": "Breadcrumb" }, h("a", { href: link() }, "Overview"), more);
