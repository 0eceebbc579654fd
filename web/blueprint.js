// One blueprint: what it selects, its rollout, its resources and its params.

import { view } from "./api.js";
import { card, facts, h, kindName, table } from "./dom.js";
import { chainView } from "./graph.js";
import { scoped } from "./place.js";
import { command, history, phaseBadge, rolloutCard } from "./rollout.js";

/** @typedef {{ name: string, kind: string, objectName?: string, matchLabels?: Record<string, string>, matchExpressions?: { key: string, operator: string, values?: string[] }[], namespace?: string, optional?: boolean }} Read */
/** @typedef {{ name: string, type: string | null, value: unknown, fixed: boolean, required: boolean, description: string | null, schema: object | null }} Param */

/**
 * @typedef {object} Step
 * @property {string} name
 * @property {{ kind: string, name: string, options: { name: string }[] }} [templateRef]
 * @property {{ kind?: string } | null} object
 * @property {string | null} when
 * @property {{ items: string } | null} forEach
 * @property {string[]} waits Those of its dependencies that it reads nothing of.
 * @property {string[]} dependencies
 */
/** @typedef {{ selector: string[], ownerKind: string, verdicts: string[], problem: string | null, params: Param[], reads: Read[], resources: Step[], rollout: import("./rollout.js").Rollout | null }} Blueprint */

/** @type {(id: string[]) => import("./app.js").Page} */
export function blueprintPage(id) {
  const chain = chainView();
  /** @type {(blueprint: Blueprint, choice: Record<string, string>) => Node} */
  const draw = ({ selector, ownerKind, verdicts, problem, params, reads, resources, rollout }, { resource }) =>
    h(
      "div",
      {},
      h("div", { class: "title" }, h("h1", {}, id[1]), rollout && phaseBadge(rollout)),
      h("p", { class: "dim" }, `${id[0]} for `, h("a", { href: scoped([], { uses: id.join("/") }) }, "the owners"), ownerKind.includes(".") ? ` of the kind ${ownerKind}` : ` with ${selector.join(", and ")}`),
      problem && h("p", { class: "banner is-False", "data-key": "problem" }, problem),
      verdicts.length > 0 && card("Findings", ...verdicts.map((verdict) => h("p", { class: "banner is-Unknown" }, verdict))),
      rollout && rolloutCard(id, rollout),
      rollout && history(id, rollout),
      resources.length > 0 && chain.draw(resources.map((step) => vertex(step, id)), resource),
      ...resources.filter(({ name }) => name === resource).map(stepCard),
      card(ownerKind.includes(".") ? `Fields of a ${kindName(ownerKind)}` : "Params", params.length ? table(["Name", "Type", "Default", "Description"], params.map(paramRow)) : h("p", { class: "dim" }, "It declares none.")),
      readsCard(reads),
    );
  return {
    title: id[1],
    load: ({ revision }) => view(["blueprints", ...id], { revision }),
    draw,
    settle: chain.settle,
    act: (action, { rollout }) => (action.startsWith("zoom-") ? chain.act(action) : command(id, action, rollout)),
  };
}

/** @type {(step: Step) => string[]} */
const templatesOf = ({ templateRef }) => (templateRef ? [templateRef, ...templateRef.options] : []).map((named) => named.name).filter(Boolean);

/** @type {(step: Step, id: string[]) => import("./graph.js").Vertex} */
function vertex(step, id) {
  const { name, templateRef, object, when, forEach, waits, dependencies } = step;
  const edges = [...new Set(dependencies)].map((from) => ({ from, onlyWaits: waits.includes(from) }));
  const what = templateRef ? templatesOf(step).join(" or ") : (object?.kind ?? "object");
  const lines = [when && `when ${when}`, forEach && `for each of ${forEach.items}`, what].filter((line) => typeof line === "string");
  return { name, edges, lines, tone: "", label: name, href: scoped(["blueprints", ...id], { resource: name }) };
}

/** @type {(step: Step) => Node} */
function stepCard(step) {
  const { name, templateRef, object, when, forEach } = step;
  const templates = templatesOf(step).map((template) => h("p", {}, h("a", { href: scoped(["blueprints", templateRef?.kind ?? "", template]) }, template)));
  return card(
    name,
    facts([
      [templates.length > 1 ? "Templates" : "Template", templates.length > 0 && h("div", { id: "templates" }, ...templates)],
      ["Object", object?.kind],
      ["When", when && h("code", {}, when)],
      ["For each of", forEach && h("code", {}, forEach.items)],
    ]),
  );
}

/** @type {(param: Param) => import("./dom.js").Child[]} */
function paramRow({ name, type, value, fixed, required, description, schema }) {
  const limits = Object.entries(schema ?? {}).filter(([keyword]) => keyword !== "type").map(([keyword, limit]) => `${keyword}: ${JSON.stringify(limit)}`);
  const given = required ? h("strong", {}, "Required") : h("span", {}, !(fixed && value === null) && h("code", {}, JSON.stringify(value)), fixed && h("span", { class: "dim" }, " fixed"));
  return [h("strong", { "data-key": name }, name), type, given, (description || limits.length > 0) && h("span", {}, description, limits.length > 0 && h("p", { class: "dim" }, limits.join(", ")))];
}

/** @type {(reads: Read[]) => Node | false} */
export function readsCard(reads) {
  /** @type {(read: Read) => string} */
  const words = ({ kind, objectName, matchLabels, matchExpressions, namespace, optional }) => {
    const terms = (matchExpressions ?? []).map(({ key, operator, values = [] }) => [key, operator, ...values].join(" "));
    const which = objectName ?? `with ${[...Object.entries(matchLabels ?? {}).map((label) => label.join("=")), ...terms].join(", ")}`;
    return `${kind} ${which}${namespace ? ` in ${namespace}` : ""}${optional ? ", if it exists" : ""}`;
  };
  return reads.length > 0 && card("Reads", facts(reads.map((read) => [read.name, words(read)])));
}
