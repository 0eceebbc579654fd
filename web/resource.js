// The chosen resource of an owner: its state, its objects or runs, and the one of those that is open.

import { view } from "./api.js";
import { age, badge, card, facts, h, ownerLink } from "./dom.js";
import { scoped } from "./place.js";
import { OUTCOMES, duration } from "./words.js";

/** @typedef {import("./dom.js").State} State */
/** @typedef {{ apiVersion: string, kind: string, namespace?: string, name: string, resource: string }} Reference */
/**
 * @typedef {object} Resource
 * @property {string} name
 * @property {string | null} object
 * @property {Reference | null} reference
 * @property {{ reference: Reference, key: string | null }[]} [objects]
 * @property {string | null} template
 * @property {State} ready
 * @property {string} label Its state, in words.
 * @property {boolean} isSkipped
 * @property {string} message
 * @property {string[]} inputs
 * @property {Record<string, string>} outputs
 * @property {string} [outputsFrom]
 * @property {{ resource: string, url: string, revision: string }[]} [madeFrom]
 * @property {[string, State][]} runs
 * @property {string} [runsError]
 * @property {{ kind: string } | null} stamps
 */
/** @typedef {{ reason: string | null, message: string | null, started: string, ended: string | null, inputs: string | null }} Run */
/** @typedef {{ reference: Reference, yaml?: string, run?: Run, error?: string }} Opened */

/** @type {(reference: Reference) => string} */
const nameOf = ({ resource, name }) => `${resource}/${name}`;

/**
 * `item` is one of its objects or runs. Without one, it is the first object, or the current run.
 * @type {(resource: Resource, item?: string) => Promise<Opened | undefined>}
 */
export async function open({ reference: main, objects = [], runs }, item) {
  if (!main) return undefined;
  const all = [...objects.map((one) => one.reference), ...runs.map(([name]) => ({ ...main, name }))];
  const reference = all.find((one) => nameOf(one) === item) ?? main;
  const { apiVersion, namespace = "", name, resource } = reference;
  const group = apiVersion.includes("/") ? apiVersion.split("/") : ["core", apiVersion];
  const object = await view(["yaml", ...group, resource.split(".")[0], name], { namespace }).catch((/** @type {Error} */ error) => ({ error: error.message }));
  return { reference, ...object };
}

/** @type {(resource: Resource, opened: Opened | undefined, waitsFor: string[], href: (item: string) => string) => Node} */
export function details(resource, opened, waitsFor, href) {
  const { reference, template, stamps, objects = [], runs, runsError, outputsFrom } = resource;
  /** @type {(item: Reference) => Node} */
  const opener = (item) => h("a", { href: href(nameOf(item)), "aria-current": opened && nameOf(opened.reference) === nameOf(item) }, item.name);
  const items = objects.map(({ reference, key }) => h("p", {}, opener(reference), h("span", { class: "dim" }, ` ${reference.kind}${key === null ? "" : `, for ${key}`}`)));
  const history = reference ? runs.map(([name, state]) => h("p", {}, badge(state, OUTCOMES[state]), " ", opener({ ...reference, name }))) : [];
  const outputs = Object.entries(resource.outputs);
  return card(
    resource.name,
    facts([
      ["State", resource.isSkipped ? h("span", { class: "badge" }, "Skipped") : badge(resource.ready, resource.label)],
      ["Why", resource.message],
      ["Template", template && h("a", { href: scoped([], { uses: template }), title: "Who else uses it", "data-key": "template" }, template.replace("/", " "))],
      ["Inputs", resource.inputs.filter((input) => !waitsFor.includes(input)).join(", ")],
      ["Waits for", waitsFor.join(", ")],
      ["Made from", resource.madeFrom && h("div", { id: "made-from" }, ...resource.madeFrom.map(({ url, revision }) => h("p", {}, h("code", {}, revision), h("span", { class: "dim" }, ` of ${url}`))))],
      ["Its chain", stamps && reference && h("a", { href: ownerLink(stamps.kind, reference.namespace ?? "", reference.name) }, reference.name)],
      ["Objects", items.length > 0 && h("div", { id: "items" }, ...items)],
      ["Outputs", outputs.length > 0 && h("div", { id: "outputs" }, outputsFrom && h("p", { class: "dim" }, `From run ${outputsFrom}`), ...outputs.map(([name, preview]) => h("pre", {}, `${name}:${preview.includes("\n") ? "\n" : " "}${preview}`)))],
      ["Runs", history.length > 0 && h("div", { id: "runs" }, ...history, runsError && h("p", { class: "dim" }, `Earlier ones cannot be shown: ${runsError}.`))],
    ]),
  );
}

/** @type {(opened: Opened, resource: Resource) => Node} */
export function content({ reference, yaml, run, error }, { runs }) {
  const outcome = runs.find(([name]) => name === reference.name)?.[1];
  return card(
    nameOf(reference),
    outcome && run && h("div", { id: "run" }, facts([
      ["Outcome", badge(outcome, OUTCOMES[outcome])],
      ["Reason", [run.reason, run.message].filter(Boolean).join(": ")],
      ["Started", h("span", {}, new Date(run.started).toLocaleString(), " · ", age(run.started))],
      ["Took", run.ended && duration(Date.parse(run.ended) - Date.parse(run.started))],
      ["Inputs", run.inputs && h("pre", {}, run.inputs)],
    ])),
    yaml ? h("pre", { id: "yaml", class: "scrolls", tabindex: 0 }, yaml) : h("p", { class: "dim" }, `It cannot be shown: ${error}.`),
  );
}
