// The form that asks for a token.

import { signIn } from "./api.js";
import { h } from "./dom.js";

/** @type {(problem: string, done: () => void) => HTMLElement} */
export function signInForm(problem, done) {
  const token = h("input", { id: "token", type: "password", autocomplete: "off", required: true, pattern: "\\s*([Bb]earer +)?[!-~]+\\s*" });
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
    signIn(token.value.trim().replace(/^bearer +/i, ""));
    done();
  });
  return form;
}
