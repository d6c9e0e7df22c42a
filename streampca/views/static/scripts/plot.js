// Draws plotly figures. Plotly is large, so it is loaded only when a figure is first on view.
// Their text and grids take the reader's theme from page.css.

import { h } from "./dom.js";
import { readText } from "./source.js";

const AXIS = { zeroline: false, automargin: true, ticklabelstandoff: 4, spikethickness: -1, spikecolor: "#8b93a5" };
const LAYOUT = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 11 },
  paper_bgcolor: "rgba(0,0,0,0)",
  plot_bgcolor: "rgba(0,0,0,0)",
  margin: { l: 4, r: 4, t: 4, b: 4 },
  showlegend: false,
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
  xaxis: AXIS,
  yaxis: AXIS,
  dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page
};

let plotly;

/** A place for a figure. The reader's zoom lasts as long as `id` stays on the page. */
export const plot = (id, figure, label) =>
  Object.assign(h("div.plot", { "data-id": id, role: "img", "aria-label": label }), { figure });

export async function drawPlots() {
  if (!document.querySelector(".plot")) return;
  plotly ??= load();
  const library = await plotly;
  await Promise.all([...document.querySelectorAll(".plot")].map((node) => draw(library, node)));
}

async function draw(library, node) {
  const size = { width: node.clientWidth, height: node.clientHeight };
  const drawn = JSON.stringify([node.figure, node.zoom, size.width]);
  if (drawn === node.drawn) return;
  const first = !node.drawn;
  node.drawn = drawn;
  const { data, layout } = structuredClone(node.figure);
  for (const [axis, range] of Object.entries(node.zoom ?? {})) layout[axis].range = range;
  const whole = { ...layout, ...size, template: { layout: LAYOUT } };
  await library.react(node, data, whole, { displayModeBar: false, showTips: false, doubleClick: false });
  // With a viewBox, the figure shrinks to the paper's width when it is printed.
  for (const svg of node.querySelectorAll(".main-svg")) svg.setAttribute("viewBox", `0 0 ${size.width} ${size.height}`);
  if (first) keepZoom(library, node);
}

/** A live figure's own range moves on with each refresh, and plotly would let that end a zoom. */
function keepZoom(library, node) {
  node.on("plotly_relayout", (changes) => {
    for (const axis of ["xaxis", "yaxis"].filter((axis) => `${axis}.range[0]` in changes)) {
      node.zoom = { ...node.zoom, [axis]: [...node.layout[axis].range] };
    }
  });
  node.on("plotly_doubleclick", () => {
    Object.assign(node, { zoom: undefined, drawn: "stale" });
    draw(library, node);
  });
}

async function load() {
  try {
    const source = await readText("plotly");
    // Plotly adds the styles of its maps, which the policy refuses, unless their id is taken.
    for (const [, id] of source.matchAll(/getElementById\("([0-9a-f]{64})"\)/g)) {
      document.head.append(h("template", { id }));
    }
    const { nonce } = document.querySelector("script[nonce]");
    document.head.append(Object.assign(document.createElement("script"), { nonce, text: source }));
    return globalThis.Plotly;
  } catch (error) {
    plotly = undefined; // so that the next refresh tries again
    throw error;
  }
}
