// One template: whom an edit of it would reach, and its text.

import { view } from "./api.js";
import { reach } from "./blueprints.js";
import { card, facts, gapsBanner, h } from "./dom.js";
import { scoped } from "./place.js";

/** @typedef {{ yaml: string, problem: string | null, owners: number | null, gaps: string[], blueprints: { kind: string, name: string, hasRollout: boolean }[] }} Template */

/** @type {(id: string[]) => import("./app.js").Page} */
export const templatePage = (id) => ({ title: id[1], load: ({ namespace }) => view(["templates", ...id], { namespace }), draw: (template, params) => draw(id, template, params) });

/** @type {(id: string[], template: Template, params: Record<string, string>) => Node} */
function draw([kind, name], { yaml, problem, owners, gaps, blueprints }, { namespace }) {
  const users = blueprints.map((user) =>
    h("p", {}, h("a", { href: scoped(["blueprints", user.kind, user.name]) }, user.name), h("span", { class: "dim" }, user.hasRollout ? ", in waves" : ", at once")),
  );
  return h(
    "div",
    {},
    h("div", { class: "title" }, h("h1", {}, name)),
    h("p", { class: "dim" }, kind),
    problem && h("p", { class: "banner is-False", "data-key": "problem" }, problem),
    gapsBanner("The count is not of the whole cluster", gaps),
    card("An edit would reach", facts([["Owners", reach({ kind, name, owners }, gaps, namespace)], ["By way of", users.length > 0 && h("div", {}, ...users)]])),
    card("Spec", h("pre", { id: "yaml", class: "scrolls", tabindex: 0 }, yaml)),
  );
}
