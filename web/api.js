// Requests to the dashboard's server, and the credentials that go with them.

import { address } from "./dom.js";

const KEY = "platen-credentials";

/** @typedef {"blueprints" | "namespace" | "cluster"} Scope What a request asks to see, and so which rights it takes. */

export class Refusal extends Error {
  /**
   * @param {number} code
   * @param {string} message
   * @param {Scope} scope
   */
  constructor(code, message, scope) {
    super(message);
    this.code = code;
    this.scope = scope;
  }
}

// A cluster's token lasts as long as the tab. The secret of `--open` is worthless once that process
// has ended, so other tabs may share it.
const credentials = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

export const isSignedIn = () => credentials() !== null;

/** @type {(token: string) => void} */
export const signIn = (token) => sessionStorage.setItem(KEY, token);

export function signOut() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

/** When the oldest of the answers since `takeAge` was true, if one was overdue. */
let trueAt = Infinity;

/**
 * With no token it is sent all the same: an authenticating proxy may add one.
 * @type {(method: string, path: string, token: string | null, scope?: Scope) => Promise<any>}
 */
async function request(method, path, token, scope = "cluster") {
  const headers = { "X-Platen-Page": "yes", ...(token ? { Authorization: `Bearer ${token}` } : {}) };
  const response = await fetch(`api/v1/${path}`, { method, headers });
  const body = await response.json().catch(() => ({}));
  if (!response.ok) throw new Refusal(response.status, body.message ?? response.statusText, scope);
  const stale = response.headers.get("X-Stale-Seconds");
  if (stale) trueAt = Math.min(trueAt, Date.now() - 1000 * Number(stale));
  return body;
}

export function takeAge() {
  const taken = trueAt;
  trueAt = Infinity;
  return taken;
}

/** @type {(path: string[], params?: Record<string, string>) => Scope} */
function scopeOf([subject, ...id], params) {
  if (subject === "blueprints" || subject === "templates") return "blueprints";
  return id.length > 0 || params?.namespace ? "namespace" : "cluster";
}

/** @type {(path: string[], params?: Record<string, string>) => Promise<any>} */
export const view = (path, params) => request("GET", address(["views", ...path], params), credentials(), scopeOf(path, params));

/** @type {(path: string[], params: Record<string, string>) => Promise<any>} */
export const send = (path, params) => request("POST", address(["views", ...path], params), credentials());

/** @type {(code: string) => Promise<void>} */
export async function redeem(code) {
  const { session } = await request("POST", "session", code);
  signOut();
  localStorage.setItem(KEY, session);
}
