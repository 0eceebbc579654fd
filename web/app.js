// Chooses the page from the address, keeps it up to date, and shows what goes wrong.

import { Refusal, isSignedIn, redeem, signIn, signOut } from "./api.js";
import { blueprintsPage } from "./blueprints.js";
import { h, notice } from "./dom.js";
import { ownerPage } from "./owner.js";
import { ownersPage } from "./owners.js";

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {Node} [controls] Stays in place while the rest is redrawn, so that typing is not disturbed.
 * @property {(params: Record<string, string>) => Promise<any>} load
 * @property {(data: any, params: Record<string, string>) => Node} draw
 */

const REFRESH_MS = 2000;

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const content = h("div", {});
/** @type {{ path: string, page: Page } | null} */
let current = null;
let drawn = "";
let latest = 0;
let timer = 0;

function route() {
  const url = new URL(location.hash.slice(1) || "/", location.origin);
  return { path: url.pathname, params: Object.fromEntries(url.searchParams) };
}

/** @type {(path: string, params: Record<string, string>) => Page} */
function pageFor(path, params) {
  const [section, ...rest] = path.slice(1).split("/").map(decodeURIComponent);
  byId("nav-owners").ariaCurrent = section === "blueprints" ? null : "page";
  byId("nav-blueprints").ariaCurrent = section === "blueprints" ? "page" : null;
  if (section === "owners" && rest.length === 3) return ownerPage(rest);
  return section === "blueprints" ? blueprintsPage() : ownersPage(params, refresh);
}

/** Replaces the content, and leaves the keyboard's focus and any scrolling where they were. */
function show(/** @type {Node} */ node) {
  const focused = content.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  const scrolled = [...content.querySelectorAll(".scrolls")].map((box) => [box.scrollLeft, box.scrollTop]);
  content.replaceChildren(node);
  content.querySelectorAll(".scrolls").forEach((box, index) => box.scrollTo(scrolled[index]?.[0] ?? 0, scrolled[index]?.[1] ?? 0));
  if (focused) /** @type {HTMLElement | null} */ (content.querySelector(`[data-key="${CSS.escape(focused)}"]`))?.focus();
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const { path, params } = route();
  byId("sign-out").hidden = !isSignedIn();
  try {
    if (current?.path !== path) {
      current = { path, page: pageFor(path, params) };
      drawn = "";
      document.title = `${current.page.title} · Platen`;
      content.replaceChildren(h("p", { class: "dim" }, "Loading…"));
      byId("main").replaceChildren(current.page.controls ?? "", content);
    }
    const { page } = current;
    const data = await page.load(params);
    if (turn !== latest) return;
    // The minute is part of it so that ages move on.
    const state = JSON.stringify([data, params, Math.floor(Date.now() / 60000)]);
    if (state !== drawn) show(page.draw(data, params));
    drawn = state;
    byId("connection").textContent = "";
  } catch (error) {
    if (turn !== latest) return;
    if (error instanceof Refusal && error.code === 401) return askForToken(isSignedIn() ? "Those credentials were refused." : "");
    report(error);
  }
  timer = setTimeout(() => document.hidden || refresh(), REFRESH_MS);
}

function report(/** @type {unknown} */ error) {
  const message = error instanceof Error ? error.message : String(error);
  const code = error instanceof Refusal ? error.code : 0;
  // Through an outage the last answer stays up. What is no longer permitted must go.
  if (drawn && code !== 403 && code !== 404) {
    byId("connection").textContent = `Not up to date: ${message}`;
    return;
  }
  drawn = "";
  if (code === 403) show(notice("Not permitted", `The cluster says: ${message}. If your rights are in one namespace, enter it in the list of owners.`));
  else if (code === 404) show(notice("Not found", `${message}. `, h("a", { href: "#/" }, "See all owners.")));
  else show(notice("Something went wrong", `${message}. This page keeps trying.`));
}

function askForToken(/** @type {string} */ problem) {
  signOut();
  current = null;
  byId("sign-out").hidden = true;
  const token = h("input", { id: "token", type: "password", autocomplete: "off", required: true, pattern: "\\s*[!-~]+\\s*" });
  const form = h(
    "form",
    { class: "card sign-in" },
    h("h1", {}, "Sign in"),
    h("p", { class: "dim" }, "You will see what your own Kubernetes rights allow, and nothing else."),
    problem && h("p", { class: "banner is-False", role: "alert" }, problem),
    h("label", { for: "token" }, "Bearer token"),
    token,
    h("button", {}, "Sign in"),
    h("p", { class: "dim" }, "Get one with ", h("code", {}, "kubectl create token"), ", or run ", h("code", {}, "platen dashboard --open"), " to use your kubeconfig."),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    signIn(token.value.trim());
    refresh();
  });
  byId("main").replaceChildren(form);
  token.focus();
}

async function navigate() {
  if (location.hash.startsWith("#code=")) {
    const code = location.hash.slice("#code=".length);
    history.replaceState(null, "", "#/");
    const problem = await redeem(code).catch((/** @type {Error} */ error) => error.message);
    if (problem && !isSignedIn()) return askForToken(problem);
  }
  // The list's controls are built from the address, so they are built again when it changes.
  if (route().path === "/" && !content.contains(document.activeElement)) current = null;
  await refresh();
  if (document.activeElement === document.body) byId("main").focus({ preventScroll: true });
}

addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => current && !document.hidden && refresh());
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !document.getElementById("search")) return;
  event.preventDefault();
  byId("search").focus();
});
byId("sign-out").addEventListener("click", () => {
  latest++;
  clearTimeout(timer);
  askForToken("");
});
navigate();
