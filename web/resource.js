// The chosen resource of an owner: its state, its objects or runs, and the one of those that is open.

import { Refusal, view } from "./api.js";
import { age, badge, card, facts, h, outputView, ownerLink } from "./dom.js";
import { scoped } from "./place.js";
import { OUTCOMES, duration } from "./words.js";

/** @typedef {import("./dom.js").State} State */
/** @typedef {{ apiVersion: string, kind: string, namespace?: string, name: string, resource: string }} Reference */
/** @typedef {{ reference: Reference, key: string | null, state?: State }} Member */
/**
 * @typedef {object} Resource
 * @property {string} name
 * @property {string | null} object
 * @property {Reference | null} reference
 * @property {Member[]} [objects]
 * @property {string | null} template
 * @property {State} ready
 * @property {string} label Its state, in words.
 * @property {boolean} isSkipped
 * @property {boolean} makesRuns
 * @property {string} commit
 * @property {string} message
 * @property {string[]} inputs
 * @property {Record<string, string>} outputs
 * @property {string[]} [cutOutputs]
 * @property {string} [outputsFrom]
 * @property {{ resource: string, url: string, revision: string }[]} [madeFrom]
 * @property {[string, State][]} runs
 * @property {string} [runsError]
 * @property {{ kind: string } | null} stamps
 */
/** @typedef {{ reason: string | null, message: string | null, started: string, ended: string | null, inputs: string | null }} Run */
/**
 * @typedef {object} Opened
 * @property {string} name The object or the run, as `resource/name`.
 * @property {string} [item] The member of a loop that it is, or that it is a run of.
 * @property {[string, State][]} runs Its own, or those of its entry of the loop.
 * @property {State} [outcome]
 * @property {string} [yaml]
 * @property {Run} [run]
 * @property {string} [error]
 */
/** @typedef {{ opened?: Opened, waitsFor: string[], isOld: boolean, href: (item: string, run?: string) => string }} Setting */

const GONE = "It is gone: it has been deleted or pruned.";

/** @type {(reference: Reference) => string} */
const nameOf = ({ resource, name }) => `${resource}/${name}`;

/** @type {(members: Member[]) => Member[]} */
export const worstFirst = (members) => ["False", "Unknown", undefined, "True"].flatMap((state) => members.filter((member) => member.state === state));

/**
 * `item` is one of its objects or runs, and `run` an earlier run of an entry of a loop. Without them, it is the object that is worst off, or the current run.
 * @type {(owner: string[], resource: Resource, item?: string, run?: string) => Promise<Opened | undefined>}
 */
export async function open(owner, resource, item, run) {
  const { reference: main, objects = [] } = resource;
  if (!main) return undefined;
  const member = item ? objects.find((one) => nameOf(one.reference) === item) : worstFirst(objects)[0];
  /** @type {[string, State][]} */
  const runs = member && resource.makesRuns ? await view(["owners", ...owner, resource.name, member.reference.name]).catch(() => []) : resource.runs;
  const base = member?.reference ?? main;
  // An address may name a run that is no longer current, or no longer there. It never stands for another.
  const [plural, name] = run || item ? (run || item || "").split("/") : [base.resource, base.name];
  const shown = { name: `${plural}/${name}`, item: member && nameOf(member.reference), runs, outcome: runs.find(([known]) => known === name)?.[1] };
  if (plural !== base.resource || (name !== base.name && !resource.makesRuns)) return { ...shown, error: "It is no longer part of this resource." };
  const group = base.apiVersion.includes("/") ? base.apiVersion.split("/") : ["core", base.apiVersion];
  const object = await view(["yaml", ...group, plural.split(".")[0], name ?? ""], { namespace: base.namespace ?? "" }).catch((/** @type {Error} */ error) => ({
    error: error instanceof Refusal && error.code === 404 ? GONE : `It cannot be shown: ${error.message}.`,
  }));
  return { ...shown, ...object };
}

/** @type {(resource: Resource, setting: Setting) => Node} */
export function details(resource, { opened, waitsFor, isOld, href }) {
  const { reference, template, stamps, objects = [], runsError } = resource;
  /** @type {(member: Member) => Node} */
  function memberLine({ reference, key, state }) {
    const opener = h("a", { href: href(nameOf(reference)), "aria-current": opened?.item === nameOf(reference) }, reference.name);
    const mark = state && !isOld && badge(state, resource.makesRuns ? OUTCOMES[state] : undefined);
    return h("p", {}, mark, " ", opener, h("span", { class: "dim" }, ` ${reference.kind}${key === null ? "" : `, for ${key}`}`));
  }
  /** @type {(run: [string, State]) => Node} */
  function runLine([name, state]) {
    const own = `${reference?.resource}/${name}`;
    return h("p", {}, badge(state, OUTCOMES[state]), " ", h("a", { href: opened?.item ? href(opened.item, own) : href(own), "aria-current": opened?.name === own }, name));
  }
  const history = (opened?.runs ?? []).map(runLine);
  const state = resource.isSkipped || isOld ? h("span", { class: "badge" }, isOld ? `Was: ${resource.label}` : "Skipped") : badge(resource.ready, resource.label);
  return card(
    resource.name,
    facts([
      ["State", state],
      ["Why", resource.message],
      ["Template", template && h("a", { href: scoped(["blueprints", ...template.split("/")]), "data-key": "template" }, template.replace("/", " "))],
      ["Used by", template && h("a", { href: scoped([], { uses: template }), "data-key": "users" }, "The owners that have this template")],
      ["Inputs", resource.inputs.filter((input) => !waitsFor.includes(input)).join(", ")],
      ["Waits for", waitsFor.join(", ")],
      ["Made from", resource.madeFrom && h("div", { id: "made-from" }, ...resource.madeFrom.map(({ url, revision }) => h("p", {}, h("code", {}, revision), h("span", { class: "dim" }, ` of ${url}`))))],
      ["Its chain", stamps && reference && h("a", { href: ownerLink(stamps.kind, reference.namespace ?? "", reference.name) }, reference.name)],
      ["Objects", objects.length > 0 && h("div", { id: "items" }, ...objects.map(memberLine))],
      ["Outputs", outputs(resource)],
      ["Runs", history.length > 0 && h("div", { id: "runs" }, ...history, runsError && h("p", { class: "dim" }, `Earlier ones cannot be shown: ${runsError}.`))],
    ]),
  );
}

/** @type {(resource: Resource) => import("./dom.js").Child} */
function outputs({ outputs, cutOutputs = [], outputsFrom }) {
  const lines = Object.entries(outputs).map(([name, preview]) => {
    const isCut = cutOutputs.includes(name);
    return h("div", { class: "output" }, h("span", { class: "dim" }, `${name}: `), isCut ? h("pre", {}, `${preview}…`) : outputView(preview), isCut && h("p", { class: "dim" }, "This is only its start. The object has all of it."));
  });
  return lines.length > 0 && h("div", { id: "outputs" }, outputsFrom && h("p", { class: "dim" }, `From run ${outputsFrom}`), ...lines);
}

/** @type {(opened: Opened, mayHoldSecrets: boolean) => Node} */
export function content({ name, outcome, yaml, run, error }, mayHoldSecrets) {
  return card(
    name,
    outcome &&
      run &&
      h("div", { id: "run" }, facts([
        ["Outcome", badge(outcome, OUTCOMES[outcome])],
        ["Reason", [run.reason, run.message].filter(Boolean).join(": ")],
        ["Started", h("span", {}, new Date(run.started).toLocaleString(), " · ", age(run.started))],
        ["Took", run.ended && duration(Date.parse(run.ended) - Date.parse(run.started))],
        ["Inputs", run.inputs && h("pre", {}, run.inputs)],
      ])),
    yaml ? h("pre", { id: "yaml", class: "scrolls", tabindex: 0 }, yaml) : h("p", { id: "unshown", class: "dim" }, error),
    yaml && mayHoldSecrets && h("p", { id: "unmasked", class: "dim" }, "Its chain reads a Secret. Only a Secret's own data is masked here: any other kind is shown as kubectl would show it to you."),
  );
}
