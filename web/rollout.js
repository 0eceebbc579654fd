// A blueprint's rollout: its waves, its plan, who fails, its revisions, and the commands to it.

import { send } from "./api.js";
import { confirmThen } from "./confirm.js";
import { age, badge, card, diffView, facts, h, link, ownerLink, table } from "./dom.js";
import { scoped } from "./place.js";
import { counted } from "./words.js";

/** @typedef {import("./dom.js").State} State */
/** @typedef {{ total: number, updated: number, passed: number, failing: number, excused: number }} Counts */
/**
 * @typedef {object} Status
 * @property {string} phase
 * @property {string} message
 * @property {string} stable
 * @property {string} target
 * @property {number} serial
 * @property {string} [gate]
 * @property {boolean} [paused]
 * @property {object} [stop]
 * @property {Counts} owners
 * @property {{ deleted: number, failing: number, deletions?: string[] }} [plan]
 * @property {{ taken: number, unfinished: number }[]} [shards]
 */
/** @typedef {{ owner: [namespace: string, name: string] | null, detail: string }} Failure */
/** @typedef {{ name: string, created: string, owners: number, role: string }} Revision */
/** @typedef {{ status: { phase: string, stop?: object | null }, phaseLabel: string }} Phase */
/**
 * @typedef {object} Rollout
 * @property {string} ownerKind
 * @property {Status} status
 * @property {{ name: string, terms: string, state: State | null }[]} waves
 * @property {string} phaseLabel
 * @property {string | null} plan
 * @property {Failure[]} failures
 * @property {Revision[]} revisions
 * @property {{ revision: string, against: string | null, changes: [string, string][] } | null} comparison
 * @property {string | null} revisionsError
 * @property {string | null} pending A command that is stored, and that no operator has taken yet.
 * @property {string | null} undoesTo
 * @property {boolean} mayCommand
 */

/** @type {(rollout: Phase) => Node} */
export const phaseBadge = ({ status, phaseLabel }) => badge(status.phase === "Complete" ? "True" : status.stop ? "False" : "Unknown", phaseLabel);

/** @type {(total: number, shown: number) => import("./dom.js").Child} */
const more = (total, shown) => total > shown && h("p", { class: "dim" }, `and ${(total - shown).toLocaleString()} more`);

/** @type {(pending: string) => string} */
const spoken = (pending) => pending.split("#")[0].trim();

/** @type {(id: string[], rollout: Rollout) => Node} */
export function rolloutCard(id, rollout) {
  const { status, waves, plan, failures, pending } = rollout;
  const { total, updated, passed, failing, excused } = status.owners;
  const sum = (/** @type {"taken" | "unfinished"} */ count) => (status.shards ?? []).reduce((all, shard) => all + shard[count], 0);
  const steps = waves.map(({ name, terms, state }) => {
    const done = Math.max(0, sum("taken") - sum("unfinished"));
    const progress = state === "Unknown" && h("p", {}, h("progress", { max: sum("taken") || 1, value: done }), ` ${done.toLocaleString()} of ${sum("taken").toLocaleString()}`);
    return h("li", { class: `wave is-${state}`, "data-key": name }, h("strong", {}, name), " ", state && badge(state, { True: "Done", False: "Stopped", Unknown: "Now" }[state]), h("p", { class: "dim" }, terms), progress);
  });
  
  /** @type {(failure: Failure) => Node} */
  const failed = ({ owner, detail }) => h("p", {}, owner && h("a", { href: ownerLink(rollout.ownerKind, ...owner) }, owner.filter(Boolean).join("/")), detail);
  const buttons = Object.keys(choices(rollout)).map((verb) => h("button", { class: verb === "approve" ? "" : "plain", "data-action": verb, "data-key": verb }, title(verb)));
  return card(
    "Rollout",
    h("p", { id: "message" }, status.message),
    pending && h("p", { id: "pending", class: "banner is-Unknown", "data-key": "pending" }, `The command "${spoken(pending)}" is stored, and no operator has taken it yet.`),
    h("ol", { class: "waves" }, ...steps),
    facts([
      ["Stable", status.stable],
      ["Target", status.target !== status.stable && status.target],
      ["Owners", `${updated.toLocaleString()} of ${total.toLocaleString()} updated: ${passed.toLocaleString()} passed, ${failing} failing, ${excused} excused`],
      ["Plan", plan],
      ["Deletes", status.plan?.deletions && h("div", {}, ...status.plan.deletions.map((deletion) => h("p", {}, deletion)), more(status.plan.deleted, status.plan.deletions.length))],
      ["Failing", failures.length > 0 && h("div", { id: "failing" }, ...failures.map(failed), more(failing + (status.plan?.failing ?? 0), failures.length), failing > 0 && h("a", { id: "all-failing", href: link([], { failing: id.join("/") }) }, "List them all"))],
    ]),
    rollout.mayCommand && h("div", { class: "tools commands" }, ...buttons),
  );
}

/** @type {(verb: string) => string} */
const title = (verb) => verb[0].toUpperCase() + verb.slice(1);

/**
 * The commands that would do something now, each with what.
 * @type {(rollout: Rollout) => Record<string, string>}
 */
function choices({ status, undoesTo }) {
  const { gate, paused, stop, target, message } = status;
  return {
    ...(gate && { approve: `Let this go ahead: ${message}.` }),
    ...((paused || stop) && { resume: stop ? `Try ${target} again.` : "Let owners move again." }),
    ...(!paused && !stop && { pause: "No more owners move, for this edit or a later one, until it is resumed." }),
    ...(undoesTo && { undo: `Return every owner to ${undoesTo}.` }),
  };
}

/**
 * Asks first. What is sent is about the rollout as it was then shown, so the server refuses it if that has moved on.
 * @type {(id: string[], verb: string, rollout: Rollout) => Promise<void>}
 */
export function command(id, verb, rollout) {
  const { status, pending } = rollout;
  const details = [h("p", {}, choices(rollout)[verb]), pending && h("p", { class: "problem is-Unknown" }, `This replaces "${spoken(pending)}", which no operator has taken yet.`)];
  const request = { command: verb === "approve" ? `approve ${status.target}` : verb, serial: String(status.serial), seen: pending ?? "" };
  return confirmThen(`${title(verb)} the rollout of ${id[1]}?`, title(verb), details, () => send(["blueprints", ...id], request));
}

/** @type {(id: string[], rollout: Rollout) => Node} */
export function history(id, { revisions, comparison, revisionsError }) {
  const rows = revisions.map(({ name, created, owners, role }) => [
    h("a", { href: scoped(["blueprints", ...id], { revision: name }), "aria-current": name === comparison?.revision, "data-key": name }, name),
    role,
    counted(owners, "owner"),
    age(created),
  ]);
  const diffs = (comparison?.changes ?? []).flatMap(([part, diff]) => [h("p", { class: "dim" }, part.replace("/", " ")), diffView(diff)]);
  const heading = comparison?.against ? `From ${comparison.against} to ${comparison.revision}` : `No other revision has been stable before ${comparison?.revision}`;
  return card(
    "Revisions",
    revisionsError ? h("p", { class: "dim" }, `They cannot be shown: ${revisionsError}.`) : table(["Revision", "State", "Has", "Age"], rows),
    comparison && h("div", { id: "changes" }, h("h2", {}, heading), ...diffs),
  );
}
