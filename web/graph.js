// A chain as a graph. dagre places the nodes and routes the edges around them, in whichever direction fits better.

import { h, svg } from "./dom.js";
import { Graph, layout } from "./vendor/dagre.js";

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
const LEAST_ZOOM = 0.6;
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

/** @type {(vertices: Vertex[], direction: string) => Graph} */
function place(vertices, direction) {
  const graph = new Graph().setGraph({ rankdir: direction, nodesep: 22, edgesep: 16, ranksep: direction === "LR" ? 44 : 30, marginx: 6, marginy: 6 });
  // By index, since the library keeps names in plain objects.
  vertices.forEach(({ lines }, index) => graph.setNode(`n${index}`, { width: WIDTH, height: 32 + LINE * lines.length }));
  for (const { from, to } of connections(vertices)) graph.setEdge(from, to, {});
  layout(graph);
  return graph;
}

/** @type {(vertices: Vertex[]) => { from: string, to: string, onlyWaits: boolean }[]} */
const connections = (vertices) =>
  vertices.flatMap(({ edges }, index) =>
    edges.flatMap(({ from, onlyWaits }) => {
      const source = vertices.findIndex(({ name }) => name === from);
      return source < 0 ? [] : [{ from: `n${source}`, to: `n${index}`, onlyWaits }];
    }),
  );

/**
 * Each edge leaves and arrives in the direction of the graph, and so does its bending between two ranks, where no node is.
 * @type {(graph: Graph, from: string, to: string, isSideways: boolean) => string}
 */
function trace(graph, from, to, isSideways) {
  const [along, across, length] = /** @type {["x", "y", "width"] | ["y", "x", "height"]} */ (isSideways ? ["x", "y", "width"] : ["y", "x", "height"]);
  const [source, target] = [graph.node(from), graph.node(to)];
  const half = Math.min(source[length], target[length]) / 2;
  // Of the points in between, every other one is within a rank, in a lane of its own.
  const lanes = graph.edge(from, to).points.slice(1, -1).filter((_, index) => index % 2 === 1);
  const stops = [
    [source[along] + source[length] / 2, source[across]],
    ...lanes.flatMap((lane) => [[lane[along] - half, lane[across]], [lane[along] + half, lane[across]]]),
    [target[along] - target[length] / 2 - 3, target[across]],
  ];
  const point = (/** @type {number} */ a, /** @type {number} */ b) => (isSideways ? `${a} ${b}` : `${b} ${a}`);
  const curves = stops.slice(1).map(([a, b], index) => {
    const middle = (stops[index][0] + a) / 2;
    return `C${point(middle, stops[index][1])} ${point(middle, b)} ${point(a, b)}`;
  });
  return `M${point(stops[0][0], stops[0][1])}${curves.join("")}m${point(-6, -5)}l${point(6, 5)}l${point(-6, 5)}`;
}

/** @type {(vertex: Vertex, box: ReturnType<Graph["node"]>, isChosen: boolean) => SVGElement} */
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
  let placed = { key: "", graph: new Graph(), isSideways: true, fit: 1 };
  /** @type {number | null} A fit is 0, since it changes with the window. */
  let zoom = null;
  let wantsCentring = true;
  const scale = () => Math.max(placed.fit, zoom ?? LEAST_ZOOM);

  /** @type {(vertices: Vertex[]) => void} */
  function arrange(vertices) {
    const room = Math.min(document.documentElement.clientWidth - 38, 1080) - 26;
    // As in the style sheet, so that the whole box is on the first screen.
    const height = Math.min(560, Math.max(280, innerHeight - 380));
    const key = JSON.stringify([room, height, vertices.map(({ name, lines, edges }) => [name, lines.length, edges])]);
    if (key === placed.key) return;
    const options = [true, false].map((isSideways) => {
      const graph = place(vertices, isSideways ? "LR" : "TB");
      return { key, graph, isSideways, fit: Math.min(1, room / graph.graph().width, height / graph.graph().height) };
    });
    placed = options[0].fit >= Math.min(0.8, options[1].fit) ? options[0] : options[1];
    wantsCentring ||= zoom === null;
  }

  return {
    /** @type {(vertices: Vertex[], chosen?: string) => HTMLElement} */
    draw(vertices, chosen) {
      arrange(vertices);
      const { graph, isSideways } = placed;
      const { width, height } = graph.graph();
      const all = connections(vertices);
      const own = `n${vertices.findIndex(({ name }) => name === chosen)}`;
      const edges = all.map(({ from, to, onlyWaits }) =>
        svg("path", { class: `edge${onlyWaits ? " waits" : ""}${from === own || to === own ? " near" : ""}`, d: trace(graph, from, to, isSideways) }),
      );
      const nodes = vertices.map((vertex, index) => node(vertex, graph.node(`n${index}`), vertex.name === chosen));
      const picture = { class: "graph", width: Math.floor(width * scale()), height: Math.floor(height * scale()), viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "The chain" };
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
      wantsCentring = true;
    },

    settle() {
      const box = document.getElementById("chain");
      const chosen = box?.querySelector("[aria-current]");
      if (!wantsCentring || !box || !chosen) return;
      wantsCentring = false;
      const [outer, inner] = [box, chosen].map((element) => element.getBoundingClientRect());
      box.scrollBy(inner.x - outer.x + (inner.width - outer.width) / 2, inner.y - outer.y + (inner.height - outer.height) / 2);
    },
  };
}
