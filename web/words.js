// Outcomes, counts and times in words.

export const OUTCOMES = { True: "Succeeded", False: "Failed", Unknown: "Running" };

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(milliseconds: number) => string} */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [size, unit] = /** @type {const} */ ([[86400, "d"], [3600, "h"], [60, "min"]]).find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}
