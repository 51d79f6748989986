// Checks that a field retained its input. A page may reformat the text, but not discard or replace it.

import { getAccessibleName } from "../dom/names.js";
import { getRole } from "../dom/roles.js";
import { getTag, normalizeWhitespace } from "../dom/tree.js";
import { getRowElement } from "../snapshot/rows.js";
import { compareNumbers } from "./numbers.js";

const MIN_PHONE_DIGITS = 6;
const MAX_MASKED_LENGTH = 200;

/** @param {string} text */
const stripFormatting = (text) => text.toUpperCase().replace(/[^\p{L}\p{N}]/gu, "");

/** Whether `after` is the phone number `text` with a calling code. @param {string} text @param {string} after */
function hasAddedCallingCode(text, after) {
  const digits = stripFormatting(text).replace(/^0/, "");
  const isPhoneNumber =
    /^[\d\s()-]+$/.test(text) && digits.length >= MIN_PHONE_DIGITS && after.startsWith("+");
  return isPhoneNumber && new RegExp(`^\\d{1,3}${digits}$`).test(after.replace(/\D/g, ""));
}

/**
 * Returns the part of `after` that is `text` with other separators, or with zeros before its numbers. That
 * part does not start or end within a number.
 * @param {string} text @param {string} after
 */
function findReformattedText(text, after) {
  if (text.length > MAX_MASKED_LENGTH)
    return stripFormatting(after).includes(stripFormatting(text)) ? text : null;
  const separators = "[^\\p{L}\\p{N}]*";
  const words = (text.toUpperCase().match(/\p{N}+|\p{L}+/gu) ?? []).map(
    (word) => (/^\d/.test(word) ? "0*" : "") + [...word].join(separators),
  );
  const [start, end] = [/^\W*\d/.test(text) ? "(?<!\\d)" : "", /\d\W*$/.test(text) ? "(?!\\d)" : ""];
  return new RegExp(start + words.join(separators) + end, "u").exec(after.toUpperCase())?.[0] ?? null;
}

/** @param {string} text @param {string} before @param {string} after */
export function isFilledTextRetained(text, before, after) {
  if (normalizeWhitespace(after) === normalizeWhitespace(text) || hasAddedCallingCode(text, after))
    return true;
  const numberComparison = compareNumbers(text, after);
  if (numberComparison === "different") return false;
  if (numberComparison !== "not-numbers" && !/\p{L}|^0\d/u.test(text)) return true;
  const [expected, actual] = [stripFormatting(text), stripFormatting(after)];
  const retainedText = expected && findReformattedText(text, after);
  if (!retainedText) return false;
  const isConcatenated =
    actual === stripFormatting(before) + expected || actual === expected + stripFormatting(before);
  // The page may also complete the text.
  return actual === stripFormatting(retainedText) || (after !== before && !isConcatenated);
}

/**
 * Unless the field ends in the middle of the text, checks only the last word, because a separator may convert
 * the preceding words into tags, and Enter may submit them.
 * @param {string} text @param {string} before @param {string} after
 */
export function isTypedTextRetained(text, before, after) {
  const [expected, actual] = [stripFormatting(before + text), stripFormatting(after)];
  const lastWord = stripFormatting(text.split(/[\s,;]/).at(-1) ?? "");
  // A field for an amount may show zero when it is empty.
  const replacesValue =
    !/[1-9]/.test(before) && !/[\n\t]/.test(text) && after !== before + text && after !== lastWord;
  if (replacesValue && compareNumbers(text, after) !== "not-numbers")
    return isFilledTextRetained(text, before, after);
  const hasGrown = actual.length > stripFormatting(before).length;
  if (hasGrown && actual !== expected && actual !== lastWord && expected.startsWith(actual)) return false;
  if (/[\n\t]/.test(text)) return true;
  const hasLastWord = before ? actual.includes(lastWord) : findReformattedText(lastWord, after) !== null;
  return hasLastWord || isFilledTextRetained(text, before, after);
}

/**
 * Returns a function that finds `field`, or its replacement after a re-render, or else returns null.
 * @template {Element} Field @param {Field} field @returns {() => Field | null}
 */
export function createFieldFinder(field) {
  const root = /** @type {Document | ShadowRoot} */ (field.getRootNode());
  const getKey = (/** @type {Element} */ element) => element.id || element.getAttribute("name");
  const getContext = (/** @type {Element} */ element) =>
    `${getAccessibleName(element, getRole(element))} ${getRowElement(element)?.textContent}`;
  const [key, context] = [getKey(field), getContext(field)];
  return () => {
    if (field.isConnected) return field;
    const candidates = key ? [...root.querySelectorAll(CSS.escape(getTag(field)))] : [];
    const [match, secondMatch] = candidates.filter(
      (other) => getKey(other) === key && getContext(other) === context,
    );
    return match && !secondMatch ? /** @type {Field} */ (match) : null;
  };
}
