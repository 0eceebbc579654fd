// Blueprints and templates, and who uses each.

import { view } from "./api.js";
import { badge, card, gapsBanner, h, link, notice, table } from "./dom.js";
import { scoped } from "./place.js";
import { phaseBadge } from "./rollout.js";
import { counted } from "./words.js";

/** @typedef {{ kind: string, name: string, owners: number | null }} Counted */
/** @typedef {Counted & { related: string[], problem: string | null, rollout?: import("./rollout.js").Phase | null }} Entry */

/** @type {() => import("./app.js").Page} */
export const blueprintsPage = () => ({ title: "Blueprints", load: (params) => view(["blueprints"], params), draw });

/**
 * How many owners an edit would reach, as a link to them. With gaps, that may not be all.
 * @type {(entry: Counted, gaps: string[], namespace: string) => Node}
 */
export function reach({ kind, name, owners }, gaps, namespace) {
  const words = owners === null ? "See who" : `${gaps.length ? "at least " : ""}${counted(owners, "owner")}`;
  return h("a", { href: link([], { uses: `${kind}/${name}`, namespace: gaps.length ? namespace : "" }), "data-key": `${kind}/${name}` }, words);
}

/** @type {(all: { blueprints: Entry[], templates: Entry[], gaps: string[] }, params: Record<string, string>) => Node} */
function draw({ blueprints, templates, gaps }, { namespace }) {
  if (!blueprints.length && !templates.length) return notice("No blueprints yet", "Apply a ClusterSupplyChain and its templates, and they appear here.");
  /** @type {(entry: Entry) => import("./dom.js").Child[]} */
  const row = (entry) => [
    h("span", {}, h("a", { href: scoped(["blueprints", entry.kind, entry.name]) }, entry.name), " ", entry.rollout && phaseBadge(entry.rollout), entry.problem && h("p", {}, badge("False"), ` ${entry.problem}`)),
    entry.kind,
    [...new Set(entry.related)].join(", "),
    reach(entry, gaps, namespace),
  ];
  return h(
    "div",
    {},
    gapsBanner("These counts are not of the whole cluster", gaps),
    card("Blueprints", table(["Name", "Kind", "Templates", "Used by"], blueprints.map(row))),
    card("Templates", table(["Name", "Kind", "In blueprints", "Used by"], templates.map(row))),
  );
}
