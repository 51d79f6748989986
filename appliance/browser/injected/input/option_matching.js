// Finds the option that a value or a label identifies, in a native or an ARIA list.

import { redactText } from "../dom/secret_guard.js";
import { normalizeWhitespace } from "../dom/tree.js";

/** @typedef {{ label: string, value: string }} Option */

const MAX_LISTED_OPTIONS = 25;
const MAX_LISTED_LENGTH = 80;

/** Returns labels and values for an error message. @param {Option[]} options */
export const summarizeOptions = (options) =>
  options
    .slice(0, MAX_LISTED_OPTIONS)
    .map(({ label, value }) => [label, value].map((text) => redactText(text).slice(0, MAX_LISTED_LENGTH)));

/**
 * @template {Option} T @param {T[]} options @param {string} value a value or a label
 * @returns {{ option: T } | { problem: string, detail: string, options: string[][] }}
 */
export function matchOption(options, value) {
  const label = normalizeWhitespace(value);
  const exactMatches = options.filter(
    (option) => option.value === value || normalizeWhitespace(option.label) === label,
  );
  const matches = exactMatches.length
    ? exactMatches
    : options.filter((option) => option.label.toLowerCase() === label.toLowerCase());
  if (!matches.length) return { problem: "no-option", detail: value, options: summarizeOptions(options) };
  if (matches.every((option) => option.value === matches[0].value)) return { option: matches[0] };
  const byValue = matches.filter((option) => option.value === value);
  return byValue.length === 1
    ? { option: byValue[0] }
    : { problem: "same-label", detail: value, options: summarizeOptions(matches) };
}
