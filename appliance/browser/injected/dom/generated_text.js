// Reads the text that CSS generates: `::before`, `::after` and list markers.

import { BULLET_STYLE, CSS_STRING, formatCounter, formatMarker, parseString } from "./counter_styles.js";
import { getCounterValues, getItemNumber } from "./counters.js";
import { mayHaveGeneratedText } from "./pseudo_rules.js";
import { redactText } from "./secret_guard.js";
import { getChildren, getVirtualNode } from "./tree.js";

const CONTENT_TOKEN = new RegExp(
  String.raw`${CSS_STRING}|[\w-]+\((?:${CSS_STRING}|[^"()]|\((?:${CSS_STRING}|[^"()])*\))*\)|[\w-]+|/`,
  "g",
);
const COUNTER = new RegExp(String.raw`^counters?\(([^,)]+)(?:, (${CSS_STRING}))?(?:, ([\w-]+))?\)$`);
/** Before a list item, this only separates it from the previous one, as in a breadcrumb. */
const SEPARATOR_TEXT = /^\s*[/|·•›»,]\s*$/;
const QUOTES = new Map([
  ["open-quote", "“"],
  ["close-quote", "”"],
]);

/** Removes private-use characters, which mean something only in their icon font. @param {string} text */
export const removeIcons = (text) => text.replace(/\p{Co}/gu, "");

/**
 * Returns the drawn text of a pseudo-element, and the alternative text that follows `/` in its `content`.
 * @param {Element} element @param {string} pseudo @returns {{ text: string, alt: string | null } | null}
 */
export function readPseudoContent(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  const { content } = style;
  if (content === "none" || content === "normal" || style.display === "none") return null;
  const readToken = (/** @type {string} */ token) => {
    // `attr()` may copy a secret from an attribute that `readRedacted` leaves unchanged.
    if (token[0] === '"') return redactText(parseString(token));
    const [, name, separator, counterStyle = "decimal"] = COUNTER.exec(token) ?? [];
    if (!name) return style.quotes === "none" ? "" : (QUOTES.get(token) ?? "");
    const values = getCounterValues(element, pseudo, name).map((value) => formatCounter(value, counterStyle));
    return separator ? values.join(parseString(separator)) : values.at(-1);
  };
  /** @type {string[]} */
  const tokens = content.match(CONTENT_TOKEN) ?? [];
  const slashIndex = tokens.indexOf("/");
  const readTokens = (/** @type {string[]} */ part) => removeIcons(part.map(readToken).join(""));
  return slashIndex < 0
    ? { text: readTokens(tokens), alt: null }
    : { text: readTokens(tokens.slice(0, slashIndex)), alt: readTokens(tokens.slice(slashIndex + 1)) };
}

/** Returns a list item's number or text marker with a trailing space, or "" for a bullet. @param {Element} element */
export function getListMarker(element) {
  if (!(element instanceof HTMLLIElement)) return "";
  const { display, listStyleType, listStyleImage } = getComputedStyle(element);
  if (!display.includes("list-item")) return "";
  let marker = mayHaveGeneratedText(element) ? readPseudoContent(element, "::marker")?.text : undefined;
  if (marker === undefined) {
    if (BULLET_STYLE.test(listStyleType) || listStyleImage !== "none") return "";
    const isString = listStyleType[0] === '"';
    marker = removeIcons(
      isString ? parseString(listStyleType) : formatMarker(getItemNumber(element), listStyleType),
    );
  }
  return /^[\s•◦▪·*–—-]*$/.test(marker) ? "" : `${marker.trim()} `;
}

/** An editor's generated text is a placeholder, and not a part of its value. @param {Element} element */
export const canGenerateText = (element) =>
  element instanceof HTMLElement && mayHaveGeneratedText(element) && element.isContentEditable !== true;

/** Returns the flat tree's children, with a virtual text node for each generated text. @param {Element} element */
export function getDrawnChildren(element, includesMarker = true) {
  const children = getChildren(element);
  if (canGenerateText(element)) {
    const [before, after] = ["::before", "::after"].map((pseudo) => readPseudoContent(element, pseudo)?.text);
    const isSeparator = element instanceof HTMLLIElement && SEPARATOR_TEXT.test(before ?? "");
    if (before && !isSeparator) children.unshift(getVirtualNode(element, "::before", before));
    if (after) children.push(getVirtualNode(element, "::after", after));
  }
  const marker = includesMarker && getListMarker(element);
  if (marker) children.unshift(getVirtualNode(element, "::marker", marker));
  return children;
}
