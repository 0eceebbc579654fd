// A blueprint's rollout: its waves, its plan, who fails, its revisions, and the commands to it.

import { send } from "./api.js";
import { age, badge, card, facts, h, ownerLink, table } from "./dom.js";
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
 * @property {{ deletions?: string[] }} [plan]
 * @property {{ taken: number, unfinished: number }[]} [shards]
 */
/** @typedef {{ owner: [namespace: string, name: string] | null, detail: string }} Failure */
/** @typedef {{ name: string, created: string, owners: number, role: string, changes: [string, string][] | null }} Revision */
/**
 * @typedef {object} Rollout
 * @property {string} ownerKind
 * @property {Status} status
 * @property {{ name: string, terms: string, state: State | null }[]} waves
 * @property {string} phaseLabel
 * @property {string | null} plan
 * @property {Failure[]} failures
 * @property {Revision[]} revisions
 * @property {string | null} revisionsError
 * @property {string | null} undoesTo
 * @property {boolean} mayCommand
 */

/** @type {(rollout: Rollout) => Node} */
export const phaseBadge = ({ status, phaseLabel }) => badge(status.phase === "Complete" ? "True" : status.stop ? "False" : "Unknown", phaseLabel);

/** @type {(rollout: Rollout) => Node} */
export function rolloutCard(rollout) {
  const { status, waves, plan, failures } = rollout;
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
    h("ol", { class: "waves" }, ...steps),
    facts([
      ["Stable", status.stable],
      ["Target", status.target !== status.stable && status.target],
      ["Owners", `${updated.toLocaleString()} of ${total.toLocaleString()} updated: ${passed.toLocaleString()} passed, ${failing} failing, ${excused} excused`],
      ["Plan", plan],
      ["Deletes", status.plan?.deletions && h("div", {}, ...status.plan.deletions.map((deletion) => h("p", {}, deletion)))],
      ["Failing", failures.length > 0 && h("div", { id: "failing" }, ...failures.map(failed), failing > failures.length && h("p", { class: "dim" }, `and ${failing - failures.length} more`))],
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
 * @type {(id: string[], verb: string, rollout: Rollout) => void}
 */
export function command(id, verb, rollout) {
  const { target, serial } = rollout.status;
  const [cancel, confirm] = [h("button", { class: "plain", autofocus: true }, "Cancel"), h("button", { id: "confirm" }, title(verb))];
  const problem = h("p", { class: "problem is-False", role: "alert" });
  const dialog = h("dialog", { class: "card" }, h("h2", {}, `${title(verb)} the rollout of ${id[1]}?`), h("p", {}, choices(rollout)[verb]), problem, h("div", { class: "tools" }, cancel, confirm));
  cancel.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  confirm.addEventListener("click", () => {
    confirm.disabled = true;
    send(["blueprints", ...id], { command: verb === "approve" ? `approve ${target}` : verb, serial: String(serial) }).then(
      () => dialog.close(),
      (/** @type {Error} */ error) => (problem.textContent = `Nothing was done: ${error.message}.`),
    );
  });
  document.body.append(dialog);
  dialog.showModal();
}

/** @type {(id: string[], rollout: Rollout) => Node} */
export function history(id, { revisions, revisionsError }) {
  const rows = revisions.map(({ name, created, owners, role, changes }) => [
    h("a", { href: scoped(["blueprints", ...id], { revision: name }), "aria-current": changes !== null, "data-key": name }, name),
    role,
    counted(owners, "owner"),
    age(created),
  ]);
  const chosen = revisions.find(({ changes }) => changes);
  /** @type {(line: string) => Node} */
  const painted = (line) => h("span", { class: line[0] === "+" ? "is-True" : line[0] === "-" ? "is-False" : "" }, `${line}\n`);
  const diffs = (chosen?.changes ?? []).flatMap(([part, diff]) => [h("p", { class: "dim" }, part.replace("/", " ")), h("pre", { class: "diff scrolls" }, ...diff.trimEnd().split("\n").map(painted))]);
  return card(
    "Revisions",
    revisionsError ? h("p", { class: "dim" }, `They cannot be shown: ${revisionsError}.`) : table(["Revision", "State", "Has", "Age"], rows),
    chosen && h("div", { id: "changes" }, h("h2", {}, diffs.length ? `What ${chosen.name} changed` : `${chosen.name} is the oldest that is kept`), ...diffs),
  );
}
