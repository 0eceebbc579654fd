// A chain as a graph, from left to right: each resource stands after those that it reads.

import { STATES, svg } from "./dom.js";

/** @typedef {import("./owner.js").Resource} Resource */
/** @typedef {{ resource: Resource, column: number, x: number, y: number }} Placed */

const [WIDTH, HEIGHT, GAP_X, GAP_Y, MARGIN] = [222, 78, 42, 20, 6];

/** @type {(text: string, length: number) => string} */
const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** @type {(resources: Resource[]) => Map<string, Placed>} */
function place(resources) {
  /** @type {Map<string, Placed>} */
  const placed = new Map();
  for (const resource of resources) {
    const column = Math.max(0, ...resource.inputs.map((input) => (placed.get(input)?.column ?? -1) + 1));
    const row = [...placed.values()].filter((other) => other.column === column).length;
    placed.set(resource.name, { resource, column, x: MARGIN + column * (WIDTH + GAP_X), y: MARGIN + row * (HEIGHT + GAP_Y) });
  }
  return placed;
}

/** @type {(from: Placed, to: Placed) => SVGElement} */
function edge(from, to) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x - 3, to.y + HEIGHT / 2];
  const bend = GAP_X / 2;
  const path = `M${x1} ${y1}C${x1 + bend} ${y1} ${x2 - bend} ${y2} ${x2} ${y2}m-6 -5l6 5l-6 5`;
  return svg("path", { class: Object.keys(from.resource.outputs).length ? "edge" : "edge idle", d: path });
}

/** @type {(placed: Placed, isChosen: boolean, href: string) => SVGElement} */
function node({ resource, x, y }, isChosen, href) {
  const { sign, word } = STATES[resource.ready];
  return svg(
    "a",
    { class: `node is-${resource.ready}`, href, "aria-label": `${resource.name}: ${word}`, "aria-current": isChosen, "data-key": `node-${resource.name}` },
    svg("title", {}, `${resource.name}: ${resource.object ?? "no object"}`),
    svg("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 10 }),
    svg("text", { class: "name", x: x + 14, y: y + 25 }, cut(resource.name, 22)),
    svg("text", { class: "object", x: x + 14, y: y + 44 }, cut(resource.object ?? "no object", 31)),
    svg("text", { class: "state", x: x + 14, y: y + 64 }, cut(`${sign} ${resource.health}`, 30)),
  );
}

/** @type {(resources: Resource[], chosen: string | undefined, href: (resource: string) => string) => SVGElement} */
export function graph(resources, chosen, href) {
  const placed = place(resources);
  const all = [...placed.values()];
  const edges = all.flatMap((to) => to.resource.inputs.flatMap((input) => placed.get(input) ?? []).map((from) => edge(from, to)));
  const [width, height] = [Math.max(0, ...all.map(({ x }) => x)) + WIDTH + MARGIN, Math.max(0, ...all.map(({ y }) => y)) + HEIGHT + MARGIN];
  const nodes = all.map((one) => node(one, one.resource.name === chosen, href(one.resource.name)));
  return svg("svg", { class: "graph", width, height, role: "group", "aria-label": "The chain" }, ...edges, ...nodes);
}
