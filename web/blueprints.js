// Blueprints and templates, and who uses each.

import { view } from "./api.js";
import { badge, card, h, link, notice, table } from "./dom.js";
import { scoped } from "./place.js";
import { counted } from "./words.js";

/** @typedef {{ kind: string, name: string, owners: number | null, related: string[], problem: string | null }} Entry */

/** @type {() => import("./app.js").Page} */
export const blueprintsPage = () => ({ title: "Blueprints", load: (params) => view(["blueprints"], params), draw });

/** @type {(all: { blueprints: Entry[], templates: Entry[] }, params: Record<string, string>) => Node} */
function draw({ blueprints, templates }, { namespace }) {
  if (!blueprints.length && !templates.length) return notice("No blueprints yet", "Apply a ClusterSupplyChain and its templates, and they appear here.");
  /** @type {(entry: Entry) => import("./dom.js").Child[]} */
  const row = ({ kind, name, owners, related, problem }) => [
    h("span", {}, kind.endsWith("Template") ? h("strong", {}, name) : h("a", { href: scoped(["blueprints", kind, name]) }, name), problem && h("p", {}, badge("False"), ` ${problem}`)),
    kind,
    [...new Set(related)].join(", "),
    h(
      "a",
      { href: link([], { uses: `${kind}/${name}`, namespace }), "data-key": `${kind}/${name}` },
      owners === null ? "See who" : counted(owners, "owner"),
    ),
  ];
  return h(
    "div",
    {},
    card("Blueprints", table(["Name", "Kind", "Templates", "Used by"], blueprints.map(row))),
    card("Templates", table(["Name", "Kind", "In blueprints", "Used by"], templates.map(row))),
  );
}
