// Derives a hint for a control that has no name, such as an icon button.

import { getLabels } from "../dom/names.js";
import { parseWordSet } from "../dom/roles.js";

export const HINTED_ROLES = parseWordSet("button link checkbox radio switch option tab menuitem");
const MAX_HINT_LENGTH = 40;
const MAX_PART_COUNT = 4;
const IDENTIFIER = /^[a-z][a-z_-]{2,39}$/i;
/** A `ComponentName-part` class identifies a library's component, not the purpose of one instance. */
const COMPONENT_PART_NAME = /^(?=[A-Z]\w*-).*[a-z][A-Z]/;
/** The utility classes of CSS frameworks describe layout and appearance. */
const UTILITY_CLASS = new RegExp(
  `^(?:flex|block|inline|relative|absolute|border|rounded|shadow|transition|truncate)$|^(?:${[
    "[mp][xytrblse]?|[dhwz]|m(?:in|ax)-[hw]|gap|flex|inline|items|justify|align|overflow|whitespace",
    "bg|text|font|leading|border|rounded|shadow|outline|ring|opacity|cursor|pointer-events|transition",
  ].join("|")})-`,
);

/** @param {Element[]} elements @param {string} attributeName */
const listIdentifiers = (elements, attributeName) =>
  elements
    .flatMap((element) => element.getAttribute(attributeName)?.split(/\s+/) ?? [])
    .filter((word) => IDENTIFIER.test(word) && !COMPONENT_PART_NAME.test(word));

/** The `title` of a label is the tooltip of its icon, but not a part of the name. @param {Element} element */
function listTooltipWords(element) {
  const title =
    getLabels(element)
      .find((label) => label.hasAttribute("title"))
      ?.getAttribute("title") ?? "";
  return title.match(/[\p{L}\p{M}\p{N}-]+/gu) ?? [];
}

/** Returns the most specific first: ids, the classes of the icon, then other classes. @param {Element} element */
function listMarkupWords(element) {
  const parts = [element, ...element.querySelectorAll(":scope > *")].slice(0, MAX_PART_COUNT);
  const icon = element.querySelector("svg, i");
  const classNames = listIdentifiers(icon ? [icon, ...parts] : parts, "class");
  const words = new Set([
    ...listIdentifiers(parts, "data-testid"),
    ...listIdentifiers(parts, "id"),
    ...classNames.filter((className) => !UTILITY_CLASS.test(className)),
  ]);
  // `icon` adds nothing to `icon-save`.
  return [...words].filter((word) => !words.values().some((other) => other.startsWith(`${word}-`)));
}

/** Returns the `[hint=…]` state of `element`, or "". @param {Element} element */
export function formatHint(element) {
  const tooltipWords = listTooltipWords(element);
  let hint = "";
  for (const word of tooltipWords.length ? tooltipWords : listMarkupWords(element)) {
    const longerHint = `${hint} ${word}`.trim();
    if (longerHint.length <= MAX_HINT_LENGTH) hint = longerHint;
  }
  return hint && ` [hint=${hint}]`;
}
