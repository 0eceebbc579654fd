// An app's stages, left to right: what each runs, what waits, soaks or has failed, and the commands that move it.

import { send, view } from "./api.js";
import { confirmThen } from "./confirm.js";
import { age, badge, diffView, facts, gapsBanner, h, kindName, ownerLink } from "./dom.js";
import { duration } from "./words.js";

/** @typedef {{ id: string, commit: string, image: string | null, phase: "Deploying" | "Verified" | "Failed", message: string, created: string | null }} Release */
/** @typedef {{ id: string, commit: string, diff?: string, hasFailed?: boolean }} Move */
/**
 * @typedef {object} Stage
 * @property {string} kind
 * @property {string} namespace
 * @property {string} name
 * @property {import("./dom.js").State} state
 * @property {string} label
 * @property {string | null} problem
 * @property {string | null} terms
 * @property {Release | null} present
 * @property {string | null} soaksUntil
 * @property {Release | null} waiting
 * @property {Release | null} failed
 * @property {{ id: string, token: string, isTaken: boolean } | null} request
 * @property {number} serial
 * @property {Move | null} promote
 * @property {Move | null} rollBack
 * @property {boolean} mayCommand
 */
/** @typedef {{ columns: Stage[][], gaps: string[] }} Stages */

/** @type {Record<Release["phase"], import("./dom.js").State>} */
const TONES = { Deploying: "Unknown", Verified: "True", Failed: "False" };
const VERBS = { promote: "Promote", rollBack: "Roll back", resume: "Resume" };

/** @type {(stage: Stage) => string[]} */
const idOf = ({ kind, namespace, name }) => [kind, namespace || "_", name];

/** @type {(id: string[]) => import("./app.js").Page} */
export const stagesPage = (id) => ({ title: `Stages of ${id[2]}`, load: () => view(["stages", ...id]), draw: (stages) => draw(id, stages), act });

/** @type {(id: string[], stages: Stages) => Node} */
function draw(id, { columns, gaps }) {
  return h(
    "div",
    {},
    h("div", { class: "title" }, h("h1", {}, `Stages of ${columns[0]?.[0]?.name ?? id[2]}`)),
    gapsBanner("Not all stages are shown", gaps),
    h("ol", { class: "stages", "data-key": "stages" }, ...columns.map((column) => h("li", {}, ...column.map(stageCard)))),
  );
}

/** @type {(release: { id: string, commit: string }) => Node} */
const named = ({ id, commit }) => h("span", {}, commit && h("code", {}, commit), " ", h("span", { class: "dim" }, `release ${id}`));

/** @type {(stage: Stage) => Node} */
function stageCard(stage) {
  const { kind, namespace, name, state, label, problem, terms, present, soaksUntil, waiting, failed, request } = stage;
  const phase = soaksUntil ? `Soaking, ${duration(Date.parse(soaksUntil) - Date.now())} left` : present?.phase;
  const offered = { promote: stage.promote, rollBack: stage.rollBack, resume: request };
  const verbs = /** @type {(keyof typeof VERBS)[]} */ (Object.keys(VERBS)).filter((verb) => stage.mayCommand && offered[verb]);
  const buttons = verbs.map((verb) => h("button", { class: verb === "promote" ? "" : "plain", "data-action": `${verb} ${idOf(stage).join("/")}`, "data-key": verb }, VERBS[verb]));
  return h(
    "section",
    { class: `card stage is-${state}`, "data-key": `stage-${namespace}-${name}` },
    h("h2", {}, h("a", { href: ownerLink(kind, namespace, name) }, name)),
    h("p", { class: "dim" }, `${kindName(kind)}${namespace && ` in ${namespace}`}. ${terms ?? "It makes the releases"}.`),
    h("p", {}, badge(state, state === "True" ? undefined : label)),
    facts([
      ["Runs", present ? h("div", { class: "present" }, h("p", {}, named(present)), present.image && h("pre", {}, present.image), h("p", {}, badge(TONES[present.phase], phase), " ", age(present.created))) : "No release yet"],
      ["Waits", waiting && h("div", { class: "waiting" }, named(waiting))],
      ["Failed here", failed && h("div", { class: "failed" }, named(failed), h("p", { class: "problem is-False" }, failed.message))],
      ["Asked for", request && h("div", { class: "request" }, request.isTaken ? `It is held on release ${request.id}.` : `Release ${request.id} is pending: the operator has not taken it yet.`)],
      ["Blocked by", problem],
    ]),
    buttons.length > 0 && h("div", { class: "tools commands" }, ...buttons),
  );
}

/**
 * What is sent is about the stage as it was shown, so the server refuses it if that has moved on.
 * @type {(action: string, stages: Stages) => Promise<void>}
 */
async function act(action, { columns }) {
  const [verb, address] = /** @type {[keyof typeof VERBS, string]} */ (action.split(" "));
  const stage = columns.flat().find((one) => idOf(one).join("/") === address);
  if (!stage) return;
  const { name, present, request, serial } = stage;
  const move = verb === "resume" ? null : stage[verb];
  const details = move
    ? [
        h("p", {}, "From ", present ? named(present) : "no release", " to ", named(move), "."),
        move.hasFailed && h("p", { class: "problem is-False" }, "That release has failed here, and is tried again."),
        move.diff ? diffView(move.diff) : h("p", { class: "dim" }, "Its outputs are in another cluster, so they cannot be shown."),
        h("p", { class: "dim" }, "It is held there until it is resumed, or moved again."),
      ]
    : [h("p", {}, "It is no longer held, and takes newer releases as its settings say.")];
  const replaced = request && !request.isTaken && h("p", { class: "problem is-Unknown" }, `This replaces the pending request for release ${request.id}.`);
  const command = { command: move?.id ?? "resume", serial: String(serial), seen: request?.token ?? "" };
  await confirmThen(`${VERBS[verb]} ${name}?`, VERBS[verb], [...details, replaced], () => send(["stages", ...idOf(stage)], command));
}
