// A chain as a graph, in whichever direction fits better.

import { h, svg } from "./dom.js";
import { arrange } from "./layout.js";

/**
 * @typedef {object} Vertex
 * @property {string} name
 * @property {string} tone A class that gives its colour.
 * @property {string} label For those who cannot see it.
 * @property {string[]} lines Below its name. The last is in its colour.
 * @property {string} href
 * @property {{ from: string, onlyWaits: boolean }[]} edges
 */

const [WIDTH, PADDING, LINE] = [208, 12, 17];
/** Below this, text is hard to read, so a larger graph starts at the chosen node. */
const LEAST_ZOOM = 0.9;
const STEP = 1.3;
const FONTS = { name: "700 14px system-ui, sans-serif", line: "600 11.5px system-ui, sans-serif" };
const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

/** @type {(text: string, font: string) => string} */
function cut(text, font) {
  ruler.font = font;
  const fits = (/** @type {string} */ tried) => ruler.measureText(tried).width <= WIDTH - 2 * PADDING;
  if (fits(text)) return text;
  let kept = Math.min(text.length, 60);
  while (kept > 0 && !fits(`${text.slice(0, kept)}…`)) kept--;
  return `${text.slice(0, kept)}…`;
}

/** @type {(vertices: Vertex[]) => { from: number, to: number, onlyWaits: boolean }[]} */
const connections = (vertices) =>
  vertices.flatMap(({ edges }, to) =>
    edges.map(({ from, onlyWaits }) => ({ from: vertices.findIndex(({ name }) => name === from), to, onlyWaits })).filter(({ from }) => from >= 0),
  );

/** @type {(vertex: Vertex, box: import("./layout.js").Box, isChosen: boolean) => SVGElement} */
function node({ name, tone, label, lines, href }, { x, y, width, height }, isChosen) {
  const [left, top] = [x - width / 2, y - height / 2];
  return svg(
    "a",
    { class: `node ${tone}`, href, "aria-label": label, "aria-current": isChosen, "data-key": `node-${name}` },
    svg("title", {}, [name, ...lines].join("\n")),
    svg("rect", { x: left, y: top, width, height, rx: 10 }),
    svg("text", { class: "name", x: left + PADDING, y: top + 21 }, cut(name, FONTS.name)),
    ...lines.map((line, index) => svg("text", { class: index + 1 === lines.length ? "state" : "object", x: left + PADDING, y: top + 39 + LINE * index }, cut(line, FONTS.line))),
  );
}

/** One for each page, since it remembers its layout and its zoom. */
export function chainView() {
  /** @type {{ key: string, fit: number, layout?: import("./layout.js").Layout }} */
  let placed = { key: "", fit: 1 };
  /** @type {number | null} A fit is 0, since it changes with the window. */
  let zoom = null;
  /** @type {{ chosen?: string, failing: string[] }} What was drawn last. */
  let drawn = { failing: [] };
  /** @type {string | undefined} The node that is to be brought into view. */
  let sought;
  const scale = () => Math.max(placed.fit, zoom ?? LEAST_ZOOM);

  /** @type {(vertices: Vertex[]) => import("./layout.js").Layout} */
  function place(vertices) {
    const room = Math.min(document.documentElement.clientWidth - 38, 1080) - 26;
    // As in the style sheet, so that the whole box is on the first screen.
    const height = Math.min(560, Math.max(280, innerHeight - 380));
    const key = JSON.stringify([room, height, vertices.map(({ name, lines, edges }) => [name, lines.length, edges])]);
    if (key === placed.key && placed.layout) return placed.layout;
    const sizes = vertices.map(({ lines }) => ({ width: WIDTH, height: 32 + LINE * lines.length }));
    const [sideways, downwards] = [true, false].map((isSideways) => {
      const layout = arrange(sizes, connections(vertices), isSideways);
      return { key, layout, fit: Math.min(1, room / layout.frame.width, height / layout.frame.height) };
    });
    const better = sideways.fit >= Math.min(0.8, downwards.fit) ? sideways : downwards;
    placed = better;
    if (zoom === null) sought ??= drawn.chosen;
    return better.layout;
  }

  return {
    /** @type {(vertices: Vertex[], chosen?: string) => HTMLElement} */
    draw(vertices, chosen) {
      const failing = vertices.filter(({ tone }) => tone === "is-False").map(({ name }) => name);
      sought = chosen === drawn.chosen ? (failing.find((name) => !drawn.failing.includes(name)) ?? sought) : chosen;
      drawn = { chosen, failing };
      const { boxes, paths, frame } = place(vertices);
      const all = connections(vertices);
      const own = vertices.findIndex(({ name }) => name === chosen);
      const edges = all.map(({ from, to, onlyWaits }, index) => svg("path", { class: `edge${onlyWaits ? " waits" : ""}${from === own || to === own ? " near" : ""}`, d: paths[index] }));
      const nodes = vertices.map((vertex, index) => node(vertex, boxes[index], vertex.name === chosen));
      const [width, height] = [frame.width, frame.height].map((length) => Math.floor(length * scale()));
      const picture = { class: "graph", width, height, viewBox: `${frame.x} ${frame.y} ${frame.width} ${frame.height}`, role: "group", "aria-label": "The chain" };
      const buttons = [["zoom-out", "−", "Zoom out"], ["zoom-in", "+", "Zoom in"], ["zoom-fit", "Fit", "Fit the whole chain"]];
      return h(
        "div",
        { class: "card chain", "data-key": "chain" },
        h("div", { class: "tools" }, all.some(({ onlyWaits }) => onlyWaits) && h("span", { class: "dim" }, "A dashed edge only waits."),
          ...buttons.map(([action, sign, label]) => h("button", { class: "plain", "data-action": action, "data-key": action, "aria-label": label }, sign))),
        h("div", { id: "chain", class: "scrolls" }, svg("svg", picture, ...edges, ...nodes)),
      );
    },

    /** @type {(action: string) => void} */
    act(action) {
      if (!action.startsWith("zoom-")) return;
      zoom = action === "zoom-fit" ? 0 : Math.min(2, scale() * (action === "zoom-in" ? STEP : 1 / STEP));
      sought = drawn.chosen;
    },

    settle() {
      const box = document.getElementById("chain");
      const target = sought && box?.querySelector(`[data-key="${CSS.escape(`node-${sought}`)}"]`);
      sought = undefined;
      if (!box || !target) return;
      const [outer, inner] = [box, target].map((element) => element.getBoundingClientRect());
      box.scrollBy(inner.x - outer.x + (inner.width - outer.width) / 2, inner.y - outer.y + (inner.height - outer.height) / 2);
    },
  };
}
