// Compares the number that was entered with the number that a field shows, in any locale's format.

/** One number, with a prefix and a suffix such as a sign, a currency or a unit. */
const AMOUNT_PATTERN = /^\D*?((?:(?<!\p{L})[.,])?\d(?:[\d.,'’\s]*\d)?)\D*$/u;
const PLAIN_NUMBER_PATTERN = /^-?\d+(\.\d+)?$/;
/** A minus sign before the number or after its decimals, or the parentheses that accounts use. */
const NEGATIVE_PATTERN = /^\D*(?<!\p{L})[-−–]|[.,]\d+\s*[-−]\s*$|^\s*\([^)]*\)\s*$/u;

/**
 * Returns the digits of `text` in canonical form, or null unless it is a number with that decimal separator.
 * They stay a string, since a long number would be rounded.
 * @param {string} text @param {string} decimalSeparator
 */
function parseDigits(text, decimalSeparator) {
  const [integer, fraction = "", ...rest] = text.split(decimalSeparator);
  // Groups have three digits, except that all but the last have two in India.
  const isValid = /^(\d*|[1-9]\d{0,2}(\D\d{2,3})*\D\d{3})$/.test(integer) && /^\d*$/.test(fraction);
  if (!isValid || rest.length) return null;
  return `${integer.replace(/\D/g, "").replace(/^0+/, "")}.${fraction.replace(/0+$/, "")}`;
}

/**
 * Returns the values that `text` can denote: none unless it is one number, and two for a text such as "1.500".
 * @param {string} text @param {string[]} decimalSeparators
 */
function listValues(text, decimalSeparators) {
  const [, digits = ""] = AMOUNT_PATTERN.exec(text) ?? [];
  const sign = NEGATIVE_PATTERN.test(text) ? "-" : "";
  const values = digits ? decimalSeparators.map((separator) => parseDigits(digits, separator)) : [];
  return new Set(values.filter(Boolean).map((value) => (value === "." ? value : sign + value)));
}

/**
 * An `entered` text with two readings has a decimal point.
 * `ambiguous`: `shown` is the same number only in some locales, which do not include `language`.
 * @param {string} entered @param {string} shown
 * @returns {"same" | "ambiguous" | "different" | "not-numbers"}
 */
export function compareNumbers(entered, shown, language = "") {
  const isPlain = PLAIN_NUMBER_PATTERN.test(entered);
  const [enteredValue] = listValues(entered, [".", ","]);
  const shownValues = listValues(shown, [".", ","]);
  // A mask may split digits into parts, but a sign or a decimal point is part of the value.
  if (!shownValues.size || !enteredValue)
    return isPlain && /\D/.test(entered) && !shown.includes(entered) ? "different" : "not-numbers";
  if (!shownValues.has(enteredValue)) return "different";
  const localValues = listValues(shown, [getDecimalSeparator(language)]);
  return entered !== shown && shownValues.size > 1 && !localValues.has(enteredValue) ? "ambiguous" : "same";
}

/** @param {string} language */
function getDecimalSeparator(language) {
  const primaryLanguage = /^[a-z]{2,3}\b/i.exec(language)?.[0] ?? "en";
  return (0.5).toLocaleString(primaryLanguage).includes(",") ? "," : ".";
}
