// Chooses the page from the address, keeps it up to date, and shows what goes wrong.

import { Refusal, isSignedIn, redeem, signOut, takeAge } from "./api.js";
import { blueprintPage } from "./blueprint.js";
import { blueprintsPage } from "./blueprints.js";
import { h, notice } from "./dom.js";
import { morph } from "./morph.js";
import { ownerPage } from "./owner.js";
import { ownersPage } from "./owners.js";
import { arrive, forgetUser, keepNamespace, route, scoped, visitNamespace } from "./place.js";
import { signInForm } from "./sign-in.js";
import { stagesPage } from "./stages.js";
import { templatePage } from "./template.js";
import { duration } from "./words.js";

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {Node} [controls] Stays in place while the rest is redrawn, so that typing is not disturbed.
 * @property {(params: Record<string, string>) => void} [follow] Brings the controls into line with the address.
 * @property {(params: Record<string, string>) => Promise<any>} load
 * @property {(data: any, params: Record<string, string>) => Node} draw
 * @property {() => void} [settle] Runs after each drawing.
 * @property {(action: string, data: any) => void | Promise<void>} [act] For a button that has `data-action`.
 */

const REFRESH_MS = 2000;
/** An answer that takes longer leaves the page out of date. */
const PATIENCE_MS = 5000;

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const content = h("div", {});
/** @type {{ path: string, page: Page, data?: unknown } | null} */
let current = null;
/** When what is shown was last known to be true, and what has gone wrong since. */
let freshness = { trueAt: 0, trouble: "" };
let restoreScrolling = () => {};
let latest = 0;
let timer = 0;

/** @type {(path: string) => Page} */
function pageFor(path) {
  const [section, ...rest] = path.slice(1).split("/").map(decodeURIComponent);
  byId("nav-owners").ariaCurrent = section === "blueprints" ? null : "page";
  byId("nav-blueprints").ariaCurrent = section === "blueprints" ? "page" : null;
  if ((section === "owners" || section === "stages") && rest.length === 3) {
    visitNamespace(rest[1]);
    return section === "owners" ? ownerPage(rest) : stagesPage(rest);
  }
  if (section === "blueprints" && rest.length === 2) return rest[0].endsWith("Template") ? templatePage(rest) : blueprintPage(rest);
  if (section === "blueprints" && !rest.length) return blueprintsPage();
  if (path === "/") return ownersPage(refresh);
  throw new URIError(path);
}

function draw() {
  if (current?.data === undefined) return;
  morph(content, [current.page.draw(current.data, route().params)]);
  current.page.settle?.();
}

function showFreshness() {
  const { trueAt, trouble } = freshness;
  const isStale = Boolean(trouble) && current?.data !== undefined;
  const warning = isStale ? `Not up to date: this is from ${duration(Date.now() - trueAt)} ago, since ${trouble}.` : "";
  byId("connection").textContent = warning;
  content.classList.toggle("stale", isStale);
}

/** @type {(path: string, params: Record<string, string>) => NonNullable<typeof current>} */
function open(path, params) {
  if (path === "/" || params.namespace) keepNamespace(params.namespace ?? "");
  if (current?.path !== path) {
    current = null;
    byId("main").replaceChildren(content);
    content.replaceChildren(h("p", { class: "dim" }, "Loading…"));
    current = { path, page: pageFor(path) };
    document.title = `${current.page.title} · Platen`;
    byId("main").prepend(current.page.controls ?? "");
    showFreshness();
  }
  for (const id of ["nav-home", "nav-owners"]) byId(id).setAttribute("href", scoped([]));
  byId("nav-blueprints").setAttribute("href", scoped(["blueprints"]));
  current.page.follow?.(params);
  return current;
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const { path, params } = route();
  byId("sign-out").hidden = !isSignedIn();
  const patience = setTimeout(() => turn === latest && report(new Error("the cluster has not answered")), PATIENCE_MS);
  try {
    const shown = open(path, params);
    const data = await shown.page.load(params);
    const trueAt = takeAge();
    if (turn !== latest) return;
    shown.data = data;
    freshness = { trueAt: Math.min(trueAt, Date.now()), trouble: trueAt < Infinity ? "the cluster's reads are failing or slow" : "" };
    draw();
    restoreScrolling();
    restoreScrolling = () => {};
  } catch (error) {
    if (turn !== latest) return;
    if (error instanceof Refusal && error.code === 401) return askForToken(isSignedIn() ? "Those credentials were refused." : "");
    report(error);
  } finally {
    clearTimeout(patience);
  }
  showFreshness();
  timer = setTimeout(() => document.hidden || refresh(), REFRESH_MS);
}

const ADVICE_ON_RIGHTS = {
  blueprints: "Reading blueprints takes the ClusterRole platen-chains-reader.",
  namespace: "Either there is no such namespace, or you have no rights in it.",
  cluster: "If your rights are in one namespace, enter it in the list of owners.",
};

function report(/** @type {unknown} */ error) {
  const message = error instanceof Error ? error.message : String(error);
  const code = error instanceof Refusal ? error.code : 0;
  // Through an outage the last answer stays up. What is no longer permitted must go.
  if (current?.data !== undefined && code !== 403 && code !== 404) {
    freshness.trouble = message;
    return;
  }
  if (current) current.data = undefined;
  const home = h("a", { href: scoped([]) }, "See the owners.");
  if (error instanceof URIError) morph(content, [notice("This address is not valid", home)]);
  else if (error instanceof Refusal && code === 403) morph(content, [notice("Not permitted", `The cluster says: ${message}. ${ADVICE_ON_RIGHTS[error.scope]}`)]);
  else if (code === 404) morph(content, [notice("Not found", `${message}. `, home)]);
  else morph(content, [notice("Something went wrong", `${message}. This page keeps trying.`)]);
}

function askForToken(/** @type {string} */ problem) {
  signOut();
  forgetUser();
  current = null;
  showFreshness();
  byId("sign-out").hidden = true;
  byId("main").replaceChildren(signInForm(problem, refresh));
  byId("token").focus();
}

async function navigate() {
  if (location.hash.startsWith("#code=")) {
    const code = location.hash.slice("#code=".length);
    history.replaceState(null, "", "#/");
    const problem = await redeem(code).catch((/** @type {Error} */ error) => error.message);
    if (problem && !isSignedIn()) return askForToken(problem);
  }
  restoreScrolling = arrive();
  await refresh();
  if (document.activeElement === document.body) byId("main").focus({ preventScroll: true });
}

addEventListener("hashchange", navigate);
addEventListener("resize", draw);
setInterval(showFreshness, 1000);
document.addEventListener("visibilitychange", () => {
  if (!current || document.hidden) return;
  if (Date.now() - freshness.trueAt > 2 * PATIENCE_MS) freshness.trouble = "the tab was in the background";
  showFreshness();
  refresh();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !document.getElementById("search")) return;
  event.preventDefault();
  byId("search").focus();
});
content.addEventListener("click", async ({ target }) => {
  const action = target instanceof Element && target.closest("[data-action]")?.getAttribute("data-action");
  if (!action) return;
  await current?.page.act?.(action, current.data);
  draw();
  if (!action.startsWith("zoom-")) refresh();
});
byId("sign-out").addEventListener("click", () => {
  latest++;
  clearTimeout(timer);
  askForToken("");
});
navigate();
