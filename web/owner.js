// One owner: what blocks it, its chain, the chosen resource, and recent events.

import { view } from "./api.js";
import { age, badge, card, h, link, notice, table } from "./dom.js";
import { graph } from "./graph.js";

/** @typedef {import("./dom.js").State} State */
/** @typedef {{ apiVersion: string, kind: string, namespace?: string, name: string, resource: string }} Reference */
/**
 * @typedef {object} Resource
 * @property {string} name
 * @property {string | null} object
 * @property {Reference | null} reference
 * @property {string | null} template
 * @property {State} ready
 * @property {string} health
 * @property {string} message
 * @property {string[]} inputs
 * @property {Record<string, string>} outputs
 * @property {[string, State][]} runs
 * @property {Tree | null} stamps
 */
/** @typedef {{ blueprint: string, ties: boolean, terms: [string, boolean][] }} Selector */
/** @typedef {{ blueprint: string | null, ready: State, blocker: string | null, selectors: Selector[], resources: Resource[] }} Tree */
/** @typedef {{ type: string, reason: string, message: string, time: string | null }} Happening */
/** @typedef {{ tree: Tree, events: Happening[] | null, eventsError: string | null, chosen?: Resource, yaml?: string, yamlError?: string }} Owner */

const OUTCOMES = { True: "Succeeded", False: "Failed", Unknown: "Running" };

/** @type {(id: string[]) => import("./app.js").Page} */
export function ownerPage(id) {
  return { title: id[2], load: (params) => load(id, params.resource), draw: (owner) => draw(id, owner) };
}

/** @type {(id: string[], resource: string | undefined) => Promise<Owner>} */
async function load(id, resource) {
  /** @type {Owner} */
  const owner = await view(["owners", ...id]);
  const { resources } = owner.tree;
  const chosen = resources.find((one) => one.name === resource) ?? resources.find((one) => one.ready !== "True") ?? resources[0];
  if (!chosen?.reference) return { ...owner, chosen };
  const { apiVersion, namespace = "", name, resource: plural } = chosen.reference;
  const group = apiVersion.includes("/") ? apiVersion.split("/") : ["core", apiVersion];
  const object = await view(["yaml", ...group, plural.split(".")[0], name], { namespace }).catch((/** @type {Error} */ error) => ({ yamlError: error.message }));
  return { ...owner, chosen, ...object };
}

/** @type {(id: string[], owner: Owner) => Node} */
function draw(id, owner) {
  const [kind, namespace, name] = id;
  const { tree, chosen } = owner;
  const chain = graph(tree.resources, chosen?.name, (resource) => link(["owners", ...id], { resource }));
  return h(
    "div",
    {},
    h("div", { class: "title" }, h("h1", {}, name), badge(tree.ready)),
    h("p", { class: "dim" }, `${kind} in `, h("a", { href: link([], { namespace }) }, namespace), tree.blueprint && `, by ${tree.blueprint}`),
    tree.blocker && h("p", { id: "blocker", class: `banner is-${tree.ready === "False" ? "False" : "Unknown"}` }, h("strong", {}, "Blocked by "), tree.blocker),
    ...tree.selectors.map(selector),
    tree.resources.length ? h("div", { class: "card scrolls" }, chain) : notice("Nothing is stamped", "Its resources appear here once a blueprint stamps some."),
    h("div", { class: "columns" }, h("div", {}, chosen && details(chosen), events(owner)), chosen?.object && object(chosen.object, owner)),
  );
}

/** @type {(selector: Selector) => Node} */
const selector = ({ blueprint, ties, terms }) =>
  card(`${blueprint} ${ties ? "ties" : "does not match"}`, ...terms.map(([term, holds]) => h("p", {}, badge(holds ? "True" : "False", holds ? "Holds" : "Fails"), ` ${term}`)));

/** @type {(resource: Resource) => Node} */
function details(resource) {
  const { reference, template, stamps } = resource;
  /** @type {[string, import("./dom.js").Child][]} */
  const facts = [
    ["State", h("span", {}, badge(resource.ready), ` ${resource.health}`)],
    ["Message", resource.message],
    ["Template", template && h("a", { href: link([], { uses: template }), title: "Who else uses it" }, template)],
    ["Reads", resource.inputs.join(", ")],
    ["Its chain", stamps && reference && h("a", { href: link(["owners", reference.kind, reference.namespace ?? "", reference.name]) }, reference.name)],
  ];
  for (const [name, preview] of Object.entries(resource.outputs)) facts.push([`Output ${name}`, h("pre", {}, preview)]);
  const runs = resource.runs.map(([name, state]) => h("p", {}, badge(state, OUTCOMES[state]), " ", h("code", {}, name)));
  facts.push(["Runs", runs.length > 0 && h("div", {}, ...runs)]);
  return card(resource.name, h("dl", {}, ...facts.filter(([, value]) => value).flatMap(([term, value]) => [h("dt", {}, term), h("dd", {}, value)])));
}

/** @type {(title: string, owner: Owner) => Node} */
const object = (title, { yaml, yamlError }) =>
  card(title, yaml ? h("pre", { id: "yaml", class: "scrolls", tabindex: 0, "data-key": "yaml" }, yaml) : h("p", { class: "dim" }, `It cannot be shown: ${yamlError}.`));

/** @type {(owner: Owner) => Node} */
function events({ events, eventsError }) {
  const rows = (events ?? []).map((event) => [age(event.time), h("span", {}, event.type === "Warning" && badge("False", "Warning"), ` ${event.message}`)]);
  const none = eventsError ? `They cannot be shown: ${eventsError}.` : "There are none. The cluster keeps events for about an hour.";
  return card("Recent events", rows.length ? table(["When", "What"], rows) : h("p", { class: "dim" }, none));
}
