// Finds the point at which the mouse reaches the text of a `{text}` target, and not only its element.

import { CONTROL_ROLES, FIELD_ROLES, getRole } from "../dom/roles.js";
import { containsSecret } from "../dom/secret_guard.js";
import { findOccurrences, getPartRect, scrollPartIntoView, TextIndex } from "../dom/text_ranges.js";
import { getElementAtPoint } from "../dom/tree.js";
import { findClickPoint, isHitOnElement, reportObstruction } from "./pointer.js";

const MAX_SAMPLED_WORDS = 8;

/**
 * As `findClickPoint`, but returns a point on a word of `text`.
 * @param {Element} element @param {"pointer" | "hover"} purpose @param {boolean} shouldCenter @param {string} text
 */
export function findTextPoint(element, purpose, shouldCenter, text) {
  const elementPoint = findClickPoint(element, purpose, shouldCenter);
  const role = getRole(element);
  if ("problem" in elementPoint || (CONTROL_ROLES.has(role) && !FIELD_ROLES.has(role))) return elementPoint;
  const index = new TextIndex(element);
  // A double click would select a part of the secret.
  const occurrences = containsSecret(index.source) ? [] : findOccurrences(index.source, text.trim());
  // Generated text and an input's label have no range.
  if (!occurrences.length) return elementPoint;
  const [[start, end]] = occurrences;
  const words = [...index.source.slice(start, end).matchAll(/\S+/g).take(MAX_SAMPLED_WORDS)];
  const parts = words.flatMap((word) =>
    index.getParts([start + word.index, start + word.index + word[0].length]),
  );
  let obstruction = null;
  for (const shouldScroll of [false, true]) {
    if (shouldScroll) scrollPartIntoView(parts[0]);
    for (const rect of parts.flatMap((part) => getPartRect(part) ?? [])) {
      const [x, y] = [rect.left + rect.width / 2, rect.top + rect.height / 2];
      const hitElement = getElementAtPoint(x, y);
      const scrolled = elementPoint.scrolled || shouldScroll;
      if (isHitOnElement(element, hitElement))
        return { ...elementPoint, x, y, scrolled, occurrenceCount: occurrences.length };
      obstruction = hitElement;
    }
  }
  // Any point of the element reaches the text only if it has no other text.
  if (index.source.trim().length > end - start)
    return obstruction ? reportObstruction(obstruction, element) : { problem: "hidden" };
  return { ...findClickPoint(element, purpose, shouldCenter), scrolled: true };
}
