// Sets a range input that a page draws with its own thumb.

import { findSliderThumb } from "../dom/visibility.js";
import { armGuard } from "./event_guard.js";

/**
 * Such a widget may commit its value only at the end of a drag or a key press. This moves it to one step
 * before `text`, and returns the key for the last step. It returns "" and does nothing for another field.
 * @param {HTMLInputElement | HTMLTextAreaElement} field @param {string} text
 */
export function approachSliderValue(field, text) {
  if (!(field instanceof HTMLInputElement) || !findSliderThumb(field) || field.step === "any") return "";
  const direction = Math.sign(Number(text) - field.valueAsNumber);
  if (!direction) return "";
  field.value = text;
  field.stepDown(direction);
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  armGuard(field, "keys", (hitElement) => hitElement === field, true);
  return direction > 0 ? "ArrowUp" : "ArrowDown";
}
