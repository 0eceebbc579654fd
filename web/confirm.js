// Asks before a command is sent, and says what became of it.

import { Refusal } from "./api.js";
import { h } from "./dom.js";

/**
 * The question is about the page as it was, so it goes when the address changes.
 * @type {(question: string, verb: string, details: import("./dom.js").Child[], act: () => Promise<unknown>) => Promise<void>}
 */
export function confirmThen(question, verb, details, act) {
  const [cancel, confirm] = [h("button", { class: "plain", autofocus: true }, "Cancel"), h("button", { id: "confirm" }, verb)];
  const problem = h("p", { class: "problem is-False", role: "alert" });
  const dialog = h("dialog", { class: "card" }, h("h2", {}, question), ...details, problem, h("div", { class: "tools" }, cancel, confirm));
  const close = () => dialog.close();
  cancel.addEventListener("click", close);
  addEventListener("hashchange", close, { once: true });
  confirm.addEventListener("click", () => {
    confirm.disabled = true;
    act().then(close, (/** @type {Error} */ error) => {
      // Only a refusal is certain. After any other failure, the write may have got through.
      const isRefused = error instanceof Refusal && error.code < 500;
      problem.textContent = isRefused ? `Nothing was done: ${error.message}.` : `It is not known whether this was stored: ${error.message}. The page will show it if it was.`;
      cancel.textContent = "Close";
    });
  });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((closed) => dialog.addEventListener("close", () => closed(dialog.remove())));
}
