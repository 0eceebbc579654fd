// One owner: what blocks it, its outputs, its chain, the chosen resource, and recent events.

import { view } from "./api.js";
import { readsCard } from "./blueprint.js";
import { NO_NAMESPACE, STATES, age, badge, card, facts, h, kindName, link, notice, outputView } from "./dom.js";
import { chainView } from "./graph.js";
import { scoped } from "./place.js";
import { content, details, open, worstFirst } from "./resource.js";
import { counted } from "./words.js";

/** @typedef {import("./resource.js").Resource} Resource */
/** @typedef {{ blueprint: string, ties: boolean, terms: [string, boolean][] }} Selector */
/**
 * @typedef {object} Tree
 * @property {string | null} blueprint
 * @property {string} [revision]
 * @property {string} [release]
 * @property {{ summary: string }[]} [commits]
 * @property {import("./dom.js").State} ready
 * @property {string | null} blocker
 * @property {Selector[]} selectors
 * @property {string} [selectorsError]
 * @property {Record<string, string>} [labels]
 * @property {Record<string, string>} [outputs]
 * @property {Resource[]} resources
 */
/** @typedef {{ blueprint: string, reads: import("./blueprint.js").Read[], waits: Record<string, string[]>, when: Record<string, string>, items: Record<string, string> }} Wiring */
/** @typedef {{ type: string, reason: string, message: string, time: string | null }} Happening */
/**
 * @typedef {object} Owner
 * @property {Tree} tree
 * @property {string} label
 * @property {boolean} hasOldResources
 * @property {boolean} hasStages
 * @property {Record<string, unknown> | null} fields Those of an instance.
 * @property {Wiring | null} wiring
 * @property {Happening[] | null} events
 * @property {string | null} eventsError
 * @property {Resource} [chosen]
 * @property {import("./resource.js").Opened} [opened]
 */

const ITEMS_IN_A_NODE = 5;

/** @type {(id: string[]) => import("./app.js").Page} */
export function ownerPage(id) {
  const chain = chainView();
  return { title: id[2], load: (params) => load(id, params), draw: (owner) => draw(id, owner, chain), act: chain.act, settle: chain.settle };
}

/** @type {(id: string[], params: Record<string, string>) => Promise<Owner>} */
async function load(id, { resource, item, run }) {
  /** @type {Owner} */
  const owner = await view(["owners", ...id]);
  const { resources } = owner.tree;
  const first = (/** @type {string} */ state) => resources.find((one) => one.ready === state);
  const chosen = resources.find((one) => one.name === resource) ?? first("False") ?? first("Unknown") ?? resources[0];
  return { ...owner, chosen, opened: chosen && (await open(id, chosen, item, run)) };
}

/** @type {(id: string[], owner: Owner, chain: ReturnType<typeof chainView>) => Node} */
function draw(id, owner, chain) {
  const [kind, namespace, name] = id;
  const { tree, wiring, chosen, opened } = owner;
  const href = (/** @type {string} */ resource, item = "", run = "") => link(["owners", ...id], { resource, item, run });
  const waitsFor = (/** @type {Resource} */ { name }) => (wiring && Object.hasOwn(wiring.waits, name) ? wiring.waits[name] : []);
  const blueprint = wiring ? h("a", { href: scoped(["blueprints", kind === "Deliverable" ? "ClusterDelivery" : "ClusterSupplyChain", wiring.blueprint]) }, tree.blueprint) : tree.blueprint;
  const vertices = tree.resources.map((resource) => vertex(resource, owner, waitsFor(resource), href(resource.name)));
  return h(
    "div",
    {},
    h("div", { class: "title" }, h("h1", {}, name), badge(tree.ready), tree.ready !== "True" && h("span", { class: "dim" }, owner.label), owner.hasStages && h("a", { id: "stages", href: link(["stages", ...id]) }, "See its stages →")),
    h("p", { class: "dim" }, kindName(kind), ...(namespace === NO_NAMESPACE ? [] : [" in ", h("a", { href: link([], { namespace }) }, namespace)]), blueprint && ", by ", blueprint, tree.revision && `, at revision ${tree.revision}`, tree.release && `, on release ${tree.release}`),
    tree.commits && h("p", { id: "commits", "data-key": "commits" }, tree.commits.map(({ summary }) => `Commit ${summary}.`).join(" ")),
    tree.blocker && h("p", { id: "blocker", "data-key": "blocker", class: `banner is-${tree.ready === "False" ? "False" : "Unknown"}` }, h("strong", {}, "Blocked by "), tree.blocker),
    tree.outputs && card("Outputs", facts(Object.entries(tree.outputs).map(([name, value]) => [name, outputView(value)]))),
    ...selection(tree),
    owner.hasOldResources && vertices.length > 0 && h("p", { id: "old", class: "dim", "data-key": "old" }, "The resources are shown as they were last evaluated. They may have changed or gone since."),
    vertices.length ? chain.draw(vertices, chosen?.name) : notice("Nothing is stamped", "Its resources appear here once a blueprint stamps some."),
    h(
      "div",
      { class: "columns", "data-key": "columns" },
      h("div", {}, chosen && details(chosen, { opened, waitsFor: waitsFor(chosen), isOld: owner.hasOldResources, href: (item, run) => href(chosen.name, item, run) }), fieldsCard(owner), wiring && readsCard(wiring.reads), events(owner)),
      chosen && opened && content(opened, Boolean(wiring?.reads.some((read) => read.kind === "Secret"))),
    ),
  );
}

/** @type {(resource: Resource, owner: Owner, waitsFor: string[], href: string) => import("./graph.js").Vertex} */
function vertex(resource, { hasOldResources, wiring, chosen }, waitsFor, href) {
  const { name, ready, label, isSkipped, reference, objects, inputs, commit } = resource;
  const edges = inputs.map((from) => ({ from, onlyWaits: waitsFor.includes(from) }));
  if (isSkipped) return { name, href, edges, tone: "skipped", label: `${name}: Skipped`, lines: [whySkipped(resource, wiring), "– Skipped"] };
  const shown = name === chosen?.name ? worstFirst(objects ?? []).slice(0, ITEMS_IN_A_NODE) : [];
  const items = shown.map(({ reference, state }) => `${state && !hasOldResources ? STATES[state].sign : "·"} ${reference.name}`);
  const what = objects ? `${items.length ? "▾" : "▸"} ${counted(objects.length, "object")}` : reference ? `${reference.kind} ${reference.name}` : "no object";
  const state = hasOldResources ? "As last evaluated" : `${STATES[ready].sign} ${label}`;
  const lines = [what, ...items, ...(commit ? [`commit ${commit}`] : []), state];
  return { name, href, edges, lines, tone: hasOldResources ? "" : `is-${ready}`, label: `${name}: ${hasOldResources ? state : STATES[ready].word}` };
}

/**
 * A node has room only for the expression that skips it. Someone who may not read the blueprint gets the whole message.
 * @type {(resource: Resource, wiring: Wiring | null) => string}
 */
function whySkipped({ name, message }, wiring) {
  const expressions = [wiring?.when, wiring?.items].flatMap((all) => (all && Object.hasOwn(all, name) ? [all[name]] : []));
  return expressions.find((expression) => message.includes(expression)) ?? message;
}

/** @type {(owner: Owner) => import("./dom.js").Child} */
const fieldsCard = ({ fields }) => fields && card("Fields", facts(Object.entries(fields).map(([name, value]) => [name, h("code", {}, JSON.stringify(value))])));

/** @type {(tree: Tree) => import("./dom.js").Child[]} */
function selection({ labels, selectors, selectorsError }) {
  const own = Object.entries(labels ?? {}).map(([key, value]) => h("p", {}, h("code", {}, `${key}=${value}`)));
  /** @type {(selector: Selector) => Node} */
  const report = ({ blueprint, ties, terms }) =>
    card(`${blueprint} ${ties ? "ties" : "does not match"}`, ...terms.map(([term, holds]) => h("p", {}, badge(holds ? "True" : "False", holds ? "Holds" : "Fails"), ` ${term}`)));
  return [
    labels && card("Its labels", ...own, !own.length && h("p", { class: "dim" }, "It has none.")),
    selectorsError && card("Blueprints", h("p", { class: "dim" }, `Their selectors cannot be shown: ${selectorsError}.`)),
    ...selectors.map(report),
  ];
}

/** @type {(owner: Owner) => Node} */
function events({ events, eventsError }) {
  /** @type {(event: Happening) => Node} */
  const line = ({ time, type, message }) => h("p", { "data-key": `${time} ${message}` }, age(time), " ", type === "Warning" && badge("False", "Warning"), ` ${message}`);
  const none = eventsError ? `They cannot be shown: ${eventsError}.` : "There are none. The cluster keeps events for about an hour.";
  return card("Recent events", ...(events?.length ? events.map(line) : [h("p", { class: "dim" }, none)]));
}
