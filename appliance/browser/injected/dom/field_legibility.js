// Detects a native field whose value a person cannot read.

import { getStyleConcealment } from "./legibility.js";
import { isSecret, isTextControl } from "./states.js";
import { getVisibility, getVisibleText } from "./visibility.js";

const UNREADABLE_VALUE = "(unreadable)";
const MAX_HIDDEN_SIZE_PX = 2;

/** Returns `value`, or `UNREADABLE_VALUE` if `field` draws it illegibly. @param {Element} field @param {string} value */
export function maskUnreadableValue(field, value) {
  if (!value || !isTextControl(field) || !/^(text|textarea|search|email|url|tel|number)$/.test(field.type))
    return value;
  const visibility = getVisibility(field);
  if (!visibility?.isVisible || isSecret(field)) return value;
  const isCollapsed = Math.min(field.clientWidth, field.clientHeight) <= MAX_HIDDEN_SIZE_PX;
  const isReadable = !isCollapsed && !getStyleConcealment(visibility);
  return isReadable || isDrawnBySibling(field, value) ? value : UNREADABLE_VALUE;
}

/** An editor may draw the value of a transparent field in another element. @param {Element} field @param {string} value */
function isDrawnBySibling(field, value) {
  const removeWhitespace = (/** @type {string} */ text) => text.replace(/\s+/g, "");
  return [...(field.parentElement?.children ?? [])].some(
    (sibling) =>
      sibling !== field && removeWhitespace(getVisibleText(sibling)).includes(removeWhitespace(value)),
  );
}
