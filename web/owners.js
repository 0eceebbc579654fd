// The list of owners: Workloads, Deliverables, Runnables, and instances of defined kinds.

import { view } from "./api.js";
import { STATES, age, badge, h, kindName, link, notice, ownerLink, table } from "./dom.js";
import { noteSeesAll, route } from "./place.js";

/** @typedef {import("./dom.js").State} State */
/** @typedef {{ kind: string, namespace: string, name: string, state: State, label: string, blueprint: string, commit: string, created: string }} Row */
/** @typedef {{ rows: Row[], kinds: string[], page: number, pages: number, counts: Record<State, number>, hidden: string[], isEmpty: boolean, namespaceIsMissing: boolean }} Owners */

const TYPING_PAUSE_MS = 150;

/** @type {(refresh: () => void) => import("./app.js").Page} */
export function ownersPage(refresh) {
  /** @type {(kind: string) => Node} */
  const option = (kind) => h("option", { value: kind }, `${kindName(kind)}s`);
  const offered = new Set(["Workload", "Deliverable", "Runnable"]);
  const kinds = h("select", { name: "kind", "aria-label": "Kind" }, h("option", { value: "" }, "All kinds"), ...[...offered].map(option));
  const controls = h(
    "form",
    { class: "controls", role: "search" },
    h("input", { id: "search", name: "q", type: "search", "aria-label": "Search", placeholder: "Search by name, state, commit, image, revision or wave   /" }),
    h("input", { name: "namespace", "aria-label": "Namespace", placeholder: "All namespaces" }),
    kinds,
  );
  let pause = 0;
  controls.addEventListener("submit", (event) => event.preventDefault());
  controls.addEventListener("input", () => {
    const typed = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(controls)));
    history.replaceState(history.state, "", link([], { ...route().params, ...typed, page: "" }));
    clearTimeout(pause);
    pause = setTimeout(refresh, TYPING_PAUSE_MS);
  });
  /** @type {(params: Record<string, string>) => void} */
  function follow(params) {
    for (const box of /** @type {NodeListOf<HTMLInputElement>} */ (controls.querySelectorAll("[name]"))) {
      if (box.value !== (params[box.name] ?? "")) box.value = params[box.name] ?? "";
    }
  }
  /** @type {typeof load} */
  async function loadWithKinds(params) {
    const owners = await load(params);
    const added = owners.kinds.filter((kind) => !offered.has(kind));
    for (const kind of added) offered.add(kind);
    kinds.append(...added.map(option));
    if (added.length) follow(route().params);
    return owners;
  }

  return { title: "Owners", controls, follow, load: loadWithKinds, draw };
}

/** @type {(params: Record<string, string>) => Promise<Owners>} */
async function load(params) {
  const owners = await view(["owners"], params);
  if (!params.namespace?.trim()) noteSeesAll();
  return owners;
}

/** @type {(owners: Owners, params: Record<string, string>) => Node} */
function draw(owners, params) {
  const rows = owners.rows.map((row) => [
    h("a", { href: ownerLink(row.kind, row.namespace, row.name), "data-key": `${row.kind}/${row.namespace}/${row.name}` }, row.name),
    row.namespace,
    kindName(row.kind),
    h("span", {}, row.blueprint, row.commit && h("p", { class: "dim" }, h("code", {}, row.commit))),
    h("span", {}, badge(row.state), row.state !== "True" && h("span", { class: "dim" }, ` ${row.label}`)),
    age(row.created),
  ]);
  if (owners.namespaceIsMissing) return notice("No such namespace", `The cluster has none called ${params.namespace}. Check its spelling.`);
  const none = owners.isEmpty
    ? notice("Nothing here yet", "Apply a Workload, and it appears here by itself.")
    : notice("Nothing matches", "Try fewer words, or ", h("a", { href: link([], { namespace: params.namespace }), id: "clear" }, "clear the filters"), ".");
  return h(
    "div",
    {},
    tallies(owners.counts, params),
    ...owners.hidden.map((why) => h("p", { class: "banner is-Unknown" }, `Some owners are not shown: ${why}.`)),
    rows.length ? h("div", { class: "card flush" }, table(["Name", "Namespace", "Kind", "Blueprint", "State", "Age"], rows)) : none,
    owners.pages > 1 && pager(owners, params),
  );
}

/** @type {(counts: Record<State, number>, params: Record<string, string>) => Node} */
function tallies(counts, params) {
  /** @type {(state: string, word: string, count: number) => Node} */
  const tally = (state, word, count) =>
    h(
      "a",
      { class: `tally is-${state}`, href: link([], { ...params, state, page: "" }), "aria-current": (params.state ?? "") === state, "data-key": `tally-${state}` },
      h("strong", {}, count.toLocaleString()),
      word,
    );
  const states = /** @type {State[]} */ (Object.keys(STATES));
  return h(
    "nav",
    { class: "tallies", "aria-label": "States" },
    tally("", "All", counts.True + counts.False + counts.Unknown),
    ...states.map((state) => tally(state, STATES[state].word, counts[state])),
    params.uses && h("a", { class: "tally", href: link([], { ...params, uses: "" }), title: "Remove this filter" }, `Uses ${params.uses.replace("/", " ")} ✕`),
    params.failing && h("a", { class: "tally", href: link([], { ...params, failing: "" }), title: "Remove this filter" }, `Failed in the rollout of ${params.failing.split("/")[1]} ✕`),
  );
}

/** @type {(owners: Owners, params: Record<string, string>) => Node} */
function pager({ page, pages }, params) {
  /** @type {(to: number, word: string) => Node} */
  const step = (to, word) => h("a", { href: to >= 1 && to <= pages && link([], { ...params, page: String(to) }), "data-key": word }, word);
  return h("nav", { class: "pager", "aria-label": "Pages of the list" }, step(page - 1, "← Previous"), `Page ${page} of ${pages}`, step(page + 1, "Next →"));
}
