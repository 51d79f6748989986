// Reads an element with `role=slider` and no native input, while the gateway moves it with keys.

import { isReadOnly } from "../dom/states.js";
import { containsNode, getFocusedElement } from "../dom/tree.js";
import { checkActionable, focusAndGuard } from "./fields.js";

const CHANGE_TIMEOUT_MS = 300;
const RELATIVE_TOLERANCE = 1e-12;

/** @type {{ slider: Element, expectedValue: number } | null} */
let pendingInput = null;

/** @param {Element} slider @param {"now" | "min" | "max"} suffix */
const readNumber = (slider, suffix) => Number.parseFloat(slider.getAttribute(`aria-value${suffix}`) ?? "");

/** @param {Element} element */
export const inspectSlider = (element) => ({
  isAriaSlider: !(element instanceof HTMLInputElement) && Number.isFinite(readNumber(element, "now")),
});

/** @param {Element} slider @param {string} text */
export function startSliderInput(slider, text) {
  const problem = checkActionable(slider) || (isReadOnly(slider) && { problem: "read-only" });
  if (problem) return problem;
  const [min, max] = [readNumber(slider, "min"), readNumber(slider, "max")];
  const expectedValue = text.trim() ? Number(text) : Number.NaN;
  if (!Number.isFinite(expectedValue) || expectedValue < min || expectedValue > max)
    return { problem: "unfit", detail: min <= max ? `a number from ${min} to ${max}` : "a number" };
  pendingInput = { slider, expectedValue };
  return { ...focusAndGuard(slider), value: readNumber(slider, "now"), expectedValue };
}

/** A page may render the new value after the key event. @param {Element} slider @param {number} previousValue */
export async function waitForSliderChange(slider, previousValue) {
  if (readNumber(slider, "now") === previousValue) {
    const { promise, resolve } = Promise.withResolvers();
    const observer = new MutationObserver(resolve);
    observer.observe(slider, { attributeFilter: ["aria-valuenow"] });
    setTimeout(resolve, CHANGE_TIMEOUT_MS);
    await promise;
    observer.disconnect();
  }
  const value = readNumber(slider, "now");
  // A further key would move another element, such as the other thumb of a range.
  const hasFocus = containsNode(slider, getFocusedElement());
  return hasFocus && Number.isFinite(value) ? { value } : { problem: "lost-focus" };
}

/** Called when the page is idle, since it may have reverted the value by then. */
export function verifySliderValue() {
  if (!pendingInput?.slider.isConnected) return {};
  const { slider, expectedValue } = pendingInput;
  const value = readNumber(slider, "now");
  const isKept = Math.abs(value - expectedValue) <= RELATIVE_TOLERANCE * Math.max(1, Math.abs(value));
  return isKept ? {} : { problem: "altered", value: String(value) };
}
