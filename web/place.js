// Where the user is: the address, the namespace that links keep, and the scrolling of each entry in the history.

import { link } from "./dom.js";

/** @typedef {{ path: string, params: Record<string, string> }} Route */

const NAMESPACE = "platen-namespace";
const SEES_ALL = "platen-sees-all";
/** They choose something within a page. */
const WITHIN = ["resource", "item", "run", "revision"];

/** @type {() => Route} */
export function route() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { path: path || "/", params: Object.fromEntries(new URLSearchParams(query)) };
}

/** @type {(chosen: string) => void} */
export const keepNamespace = (chosen) => sessionStorage.setItem(NAMESPACE, chosen.trim());

/** The user has been allowed a list of all namespaces. */
export const noteSeesAll = () => sessionStorage.setItem(SEES_ALL, "yes");

/**
 * On a page that belongs to a namespace, which may be the only one that the user can see.
 * @type {(own: string) => void}
 */
export function visitNamespace(own) {
  if (!sessionStorage.getItem(SEES_ALL) || sessionStorage.getItem(NAMESPACE)) keepNamespace(own);
}

export const forgetUser = () => sessionStorage.removeItem(SEES_ALL);

/** @type {(path: string[], params?: Record<string, string>) => string} */
export const scoped = (path, params) => link(path, { namespace: sessionStorage.getItem(NAMESPACE) ?? "", ...params });

/** @type {(route: Route) => string} */
const view = ({ path, params }) => JSON.stringify([path, Object.entries(params).filter(([name]) => !WITHIN.includes(name))]);

/** @type {Map<number, number>} */
const scrolls = new Map();
let entry = 0;
let shown = "";

history.scrollRestoration = "manual";

/**
 * To be called when the address has changed. Returns what is to be done once its content is drawn.
 * @type {() => () => void}
 */
export function arrive() {
  scrolls.set(entry, scrollY);
  const isWithin = shown === view(route());
  entry = history.state?.entry ?? Math.random();
  shown = view(route());
  history.replaceState({ entry }, "");
  const top = scrolls.get(entry) ?? (isWithin ? scrollY : 0);
  return () => scrollTo(0, top);
}
