// Where a chain's nodes and edges go. dagre places the nodes and routes the edges around them.

import { Graph, layout } from "./vendor/dagre.js";

/** @typedef {{ x: number, y: number, width: number, height: number }} Box */
/** @typedef {{ from: number, to: number }} Connection By the indexes of two nodes. */
/** @typedef {{ boxes: Box[], paths: string[], frame: Box }} Layout Each box has its centre, and the frame its corner. */

const MARGIN = 8;

/** @type {(sizes: { width: number, height: number }[], connections: Connection[], isSideways: boolean) => Layout} */
export function arrange(sizes, connections, isSideways) {
  const graph = new Graph().setGraph({ rankdir: isSideways ? "LR" : "TB", nodesep: 22, edgesep: 16, ranksep: isSideways ? 44 : 30 });
  // By index, since the library keeps names in plain objects.
  sizes.forEach((size, index) => graph.setNode(`n${index}`, { ...size }));
  for (const { from, to } of connections) graph.setEdge(`n${from}`, `n${to}`, {});
  layout(graph);

  const boxes = sizes.map((_, index) => graph.node(`n${index}`));
  const routes = connections.map(({ from, to }) => stops(graph, `n${from}`, `n${to}`, isSideways));
  // The library's own size is that of the nodes alone, and a long edge may run outside them all.
  const corners = boxes.flatMap(({ x, y, width, height }) => [[x - width / 2, y - height / 2], [x + width / 2, y + height / 2]]);
  const points = [...corners, ...routes.flat().map(([along, across]) => (isSideways ? [along, across] : [across, along]))];
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => [Math.min, Math.max].map((pick) => points.reduce((most, point) => pick(most, point[axis]), points[0][axis])));
  const frame = { x: left - MARGIN, y: top - MARGIN, width: right - left + 2 * MARGIN, height: bottom - top + 2 * MARGIN };
  return { boxes, paths: routes.map((route) => trace(route, isSideways)), frame };
}

/**
 * The points of an edge, each along the graph's direction and across it.
 * @type {(graph: Graph, from: string, to: string, isSideways: boolean) => number[][]}
 */
function stops(graph, from, to, isSideways) {
  const [along, across, length] = /** @type {["x", "y", "width"] | ["y", "x", "height"]} */ (isSideways ? ["x", "y", "width"] : ["y", "x", "height"]);
  const [source, target] = [graph.node(from), graph.node(to)];
  const half = Math.min(source[length], target[length]) / 2;
  // Of the points in between, every other one is within a rank, in a lane of its own.
  const lanes = graph.edge(from, to).points.slice(1, -1).filter((_, index) => index % 2 === 1);
  return [
    [source[along] + source[length] / 2, source[across]],
    ...lanes.flatMap((lane) => [[lane[along] - half, lane[across]], [lane[along] + half, lane[across]]]),
    [target[along] - target[length] / 2 - 3, target[across]],
  ];
}

/**
 * Each edge leaves and arrives in the direction of the graph, and so does its bending between two ranks, where no node is.
 * @type {(route: number[][], isSideways: boolean) => string}
 */
function trace(route, isSideways) {
  const point = (/** @type {number} */ a, /** @type {number} */ b) => (isSideways ? `${a} ${b}` : `${b} ${a}`);
  const curves = route.slice(1).map(([a, b], index) => {
    const middle = (route[index][0] + a) / 2;
    return `C${point(middle, route[index][1])} ${point(middle, b)} ${point(a, b)}`;
  });
  return `M${point(route[0][0], route[0][1])}${curves.join("")}m${point(-6, -5)}l${point(6, 5)}l${point(-6, 5)}`;
}
