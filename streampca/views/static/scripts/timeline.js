// Keys against time: each incident where it began and ended, coloured by its severity.

import { ticks, written } from "./axis.js";
import { h } from "./dom.js";
import { card, count, name, shortened } from "./parts.js";
import { link, route } from "./route.js";

const FIRST_LANES = 16;
const SLICES = 240; // of the lane that sums up all keys
const LEVELS = ["silent", "minor", "major", "critical"];
const LEAST_DRAG = 8; // pixels; less is a click

/** `shown` is what passes the filters: its span, keys, incidents, groups, drifts and labels. */
export function timeline(overview, shown) {
  const [from, to] = shown.span;
  const at = (time) => (100 * (Math.min(Math.max(time, from), to) - from)) / (to - from);
  const place = (start, end) => `left: ${at(start)}%; width: ${at(end ?? overview.span[1]) - at(start)}%`;
  const mark = (kind, line, address) => {
    const title = `${line.what}, ${line.when}`;
    // The lists below give the keyboard the same links.
    const attributes = { href: link(address), title, "aria-label": title, tabindex: -1, draggable: "false" };
    return h(`a.mark.${kind}`, { ...attributes, "data-id": line.id, style: place(line.start, line.end) });
  };
  const [incidents, drifts, labels] = [shown.incidents, shown.drifts, shown.labels].map((lines) =>
    Map.groupBy(lines, ({ key }) => key),
  );

  const keyLane = ([key, state, silentSince]) => {
    const { label, tone } = overview.states[state];
    const heading = key ? h("a", { href: link({ key }), title: key }, name(key)) : h("span", null, "The stream");
    return lane(`key ${key}`, [heading, h(`small.${tone}`, null, label)], state, [
      silentSince != null && h("i.mark.silent", { style: place(silentSince) }),
      (drifts.get(key) ?? []).map((line) => mark("drift", line, { key })),
      (labels.get(key) ?? []).map(({ start, end }) => h("i.mark.label", { style: place(start, end) })),
      (incidents.get(key) ?? []).toReversed().map((line) => mark(line.level, line, { incident: line.id })),
    ]);
  };
  const together = shown.groups
    .filter(({ keys }) => keys > 1)
    .toReversed()
    .map(({ first, keys }) => {
      const title = `${count(keys, "key")} began together, ${first.began}`;
      const attributes = { href: link({ incident: first.id }), title, tabindex: -1, draggable: "false" };
      return h("a.together", { ...attributes, style: `left: ${at(first.start)}%` }, String(keys));
    });
  const scale = ticks(shown.span, overview.timed, Math.min(Math.max(innerWidth / 130, 4), 12));
  const [lanes, more] = shortened("lanes", shown.keys, FIRST_LANES, keyLane);

  return card(
    "timeline",
    overview.keyed ? count(shown.keys.length, "key") : "Timeline",
    overview.axis,
    h(
      "div.lanes",
      { "data-from": from, "data-to": to, "data-timed": overview.timed },
      h(
        "div.grid",
        null,
        scale.map(([time, text]) => h("i", { style: `left: ${at(time)}%` }, at(time) < 94 && h("small", null, text))),
      ),
      more && lane("all", h("span.soft", null, "All keys"), "all", worstOfAll(shown.incidents, at, overview.span[1])),
      together.length > 0 && lane("together", h("span.soft", null, "Began together"), "groups", together),
      lanes,
    ),
    h("footer", null, more, legend(shown.labels.length > 0)),
  );
}

const lane = (id, heading, state, marks) =>
  h("div.lane", { "data-id": id }, h("div.heading", null, heading), h(`div.track.${state}`, null, marks));

function worstOfAll(lines, at, now) {
  const worst = new Int8Array(SLICES).fill(-1);
  const slice = (time) => Math.min(Math.floor((at(time) / 100) * SLICES), SLICES - 1);
  for (const { start, end, level } of lines) {
    for (let n = slice(start); n <= slice(end ?? now); n++) worst[n] = Math.max(worst[n], LEVELS.indexOf(level));
  }
  const style = (n) => `left: ${(100 * n) / SLICES}%; width: ${100 / SLICES}%`;
  return Array.from(worst, (level, n) => level >= 0 && h(`i.mark.${LEVELS[level]}`, { style: style(n) }));
}

function legend(labelled) {
  const kinds = [...LEVELS.toReversed(), "drift", ...(labelled ? ["label"] : [])];
  return h(
    "ul.legend",
    null,
    kinds.map((kind) => h("li", null, h(`i.mark.${kind}`), kind)),
  );
}

/** Lets a mouse choose a range of time by dragging across the lanes. */
export function dragToZoom(down) {
  const track = down.target.closest(".track");
  if (!track || down.pointerType !== "mouse" || down.button !== 0) return;
  const lanes = track.closest(".lanes");
  const { left, width } = track.getBoundingClientRect();
  const range = (event) =>
    [down.clientX, event.clientX].map((x) => Math.min(Math.max((x - left) / width, 0), 1)).sort((a, b) => a - b);
  const band = lanes.querySelector(".grid").appendChild(h("b"));
  const dragging = new AbortController();
  const move = (event) => {
    const [start, end] = range(event);
    band.style.cssText = `left: ${100 * start}%; width: ${100 * (end - start)}%`;
  };
  const release = (event) => {
    dragging.abort();
    band.remove();
    if (Math.abs(event.clientX - down.clientX) < LEAST_DRAG) return;
    const [first, last] = [Number(lanes.dataset.from), Number(lanes.dataset.to)];
    const [from, to] = range(event).map((share) => written(first + share * (last - first), "timed" in lanes.dataset));
    location.hash = link({ ...route(), from, to });
  };
  addEventListener("pointermove", move, { signal: dragging.signal });
  addEventListener("pointerup", release, { signal: dragging.signal });
}
