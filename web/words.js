// States, reasons and times in words.

/** @typedef {import("./dom.js").State} State */

export const OUTCOMES = { True: "Succeeded", False: "Failed", Unknown: "Running" };

const HEALTH = { True: "Healthy", False: "Unhealthy", Unknown: "Not healthy yet" };
/** These name the rule that judged, and say nothing of its verdict. */
const RULES = /Condition$|Rule$|^Matched|^NoMatchesFulfilled$|^AlwaysHealthy$|^OutputsAvailable$|^Ready$|^Unknown$|^$/;
/** @type {Record<string, string>} */
const REASONS = {
  MissingValueAtPath: "Waiting for an output",
  TemplateRejectedByAPIServer: "Refused by the API server",
  StampedObjectRejectedByAPIServer: "Refused by the API server",
  TemplateStampFailure: "Cannot be rendered",
  ServiceAccountError: "No such service account",
};

/** @type {(state: State, reason: string, isRun?: boolean) => string} */
export function inWords(state, reason, isRun = false) {
  if (reason === "SucceededCondition" || (isRun && reason === "Unknown")) return `Run ${state === "Unknown" ? "under way" : OUTCOMES[state].toLowerCase()}`;
  if (RULES.test(reason)) return HEALTH[state];
  return Object.hasOwn(REASONS, reason) ? REASONS[reason] : spaced(reason);
}

/** @type {(name: string) => string} */
export const spaced = (name) => name.replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (letter) => ` ${letter.toLowerCase()}`);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(milliseconds: number) => string} */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [size, unit] = /** @type {const} */ ([[86400, "d"], [3600, "h"], [60, "min"]]).find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}
