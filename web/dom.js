// Builds the page. Text only ever becomes a text node, so nothing from a cluster can be markup.

import { duration } from "./words.js";

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */
/** @typedef {"True" | "False" | "Unknown"} State */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {E}
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function h(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Each state has a sign and a word as well as a colour. */
export const STATES = {
  True: { sign: "✓", word: "Ready" },
  False: { sign: "✕", word: "Failing" },
  Unknown: { sign: "…", word: "Waiting" },
};

/** @type {(state: State, word?: string) => HTMLElement} */
export const badge = (state, word = STATES[state].word) =>
  h("span", { class: `badge is-${state}` }, h("span", { "aria-hidden": "true" }, STATES[state].sign), word);

/** @type {(title: string, ...advice: Child[]) => HTMLElement} */
export const notice = (title, ...advice) => h("div", { class: "notice" }, h("h2", {}, title), h("p", {}, ...advice));

/** @type {(title: string, ...content: Child[]) => HTMLElement} */
export const card = (title, ...content) => h("section", { class: "card", "data-key": title }, h("h2", {}, title), ...content);

/**
 * On a narrow screen each row is a block, and each cell says what it is.
 * @type {(headings: string[], rows: Child[][]) => HTMLElement}
 */
export function table(headings, rows) {
  /** @type {(cell: Child, index: number) => Node} */
  const td = (cell, index) => h("td", { "data-heading": headings[index] }, cell && h("div", {}, cell));
  /** @type {(cells: Child[]) => Node} */
  const tr = (cells) => h("tr", { "data-key": cells[0] instanceof Element && cells[0].getAttribute("data-key")?.replace(/^/, "row ") }, ...cells.map(td));
  return h("table", {}, h("thead", {}, h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading)))), h("tbody", {}, ...rows.map(tr)));
}

/**
 * Those that have no value are left out.
 * @type {(entries: [string, Child][]) => HTMLElement}
 */
export const facts = (entries) =>
  h("dl", {}, ...entries.filter(([, value]) => value).flatMap(([term, value]) => [h("dt", { "data-key": `term ${term}` }, term), h("dd", { "data-key": `fact ${term}` }, value)]));

/** @type {(time: string | null) => HTMLElement} */
export function age(time) {
  const elapsed = Date.now() - Date.parse(time ?? "");
  return h("time", { class: "dim", datetime: time, title: time }, elapsed >= 120000 ? duration(elapsed) : time && "just now");
}

/**
 * The address of a view. Empty parameters are left out.
 * @type {(path: string[], params?: Record<string, string>) => string}
 */
export function address(path, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return path.map(encodeURIComponent).join("/") + (query && `?${query}`);
}

/** @type {(path: string[], params?: Record<string, string>) => string} */
export const link = (path, params) => `#/${address(path, params)}`;

/** This stands in the address of an owner that has no namespace. */
export const NO_NAMESPACE = "_";

/** @type {(kind: string, namespace: string, name: string) => string} */
export const ownerLink = (kind, namespace, name) => link(["owners", kind, namespace || NO_NAMESPACE, name]);

/**
 * A defined kind has its group in addresses, as in WebApp.apps.carto.run.
 * @type {(kind: string) => string}
 */
export const kindName = (kind) => kind.split(".")[0];

/** @type {(text: string) => HTMLElement} */
export function diffView(text) {
  /** @type {(line: string) => Node} */
  const painted = (line) => h("span", { class: line[0] === "+" ? "is-True" : line[0] === "-" ? "is-False" : "" }, `${line}\n`);
  return h("pre", { class: "diff scrolls" }, ...text.trimEnd().split("\n").map(painted));
}

/**
 * An output's value. A web address is a link, and anything else is text.
 * @type {(value: string) => HTMLElement}
 */
export function outputView(value) {
  const isLink = /^https?:\/\/\S+$/.test(value) && URL.canParse(value);
  return isLink ? h("a", { href: value, rel: "noopener noreferrer", target: "_blank" }, value) : h("pre", {}, value);
}

/** @type {(lead: string, gaps: string[]) => Child} */
export const gapsBanner = (lead, gaps) => gaps.length > 0 && h("p", { id: "gaps", class: "banner is-Unknown", "data-key": "gaps" }, `${lead}: ${gaps.join("; ")}.`);
