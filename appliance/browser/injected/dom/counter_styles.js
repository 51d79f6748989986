// Formats a counter's value in a predefined style, or in one that a `@counter-style` rule defines.

import { findCounterStyleRule } from "./pseudo_rules.js";

/** @typedef {{ system: string, symbols: string[], weights?: number[], range?: string, pad?: string, negative?: string, prefix?: string, suffix?: string, fallback?: string }} CounterStyle */

export const BULLET_STYLE = /^(none|disc|circle|square|disclosure-\w+)$/;
export const CSS_STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const SYMBOL = new RegExp(String.raw`${CSS_STRING}|[^\s,]+`, "g");
/** Chromium uses the fallback style for a longer representation. */
const MAX_SYMBOL_COUNT = 120;
/** Bounds a cycle of `extends` or `fallback`. */
const MAX_REFERENCE_DEPTH = 8;
const LATIN_LETTERS = [..."abcdefghijklmnopqrstuvwxyz"];
const ROMAN_NUMERALS = "m cm d cd c xc l xl x ix v iv i".split(" ");
const ROMAN_WEIGHTS = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
/** @type {CounterStyle} */
const DECIMAL = { system: "numeric", symbols: [..."0123456789"] };

/** @param {string} token a CSS string with its quotes */
export const parseString = (token) =>
  token
    .slice(1, -1)
    .replace(/\\(?:([0-9a-f]{1,6}) ?|(.))/g, (_, code, character) =>
      code === "a" ? "\n" : (character ?? ""),
    );

/** @param {string} [list] strings and identifiers */
const parseSymbols = (list = "") =>
  (list.match(SYMBOL) ?? []).map((token) => (token[0] === '"' ? parseString(token) : token));

/** @param {string} name @returns {CounterStyle | undefined} */
function findPredefinedStyle(name) {
  if (name === "decimal") return DECIMAL;
  if (name === "decimal-leading-zero") return { ...DECIMAL, pad: '2 "0"' };
  if (BULLET_STYLE.test(name)) return { system: "cyclic", symbols: [""], suffix: '" "' };
  if (name === "lower-greek") return { system: "alphabetic", symbols: [..."αβγδεζηθικλμνξοπρστυφχψω"] };
  const [, letterCase, system] = /^(lower|upper)-(roman|alpha|latin)$/.exec(name) ?? [];
  if (!system) return undefined;
  const symbols = (system === "roman" ? ROMAN_NUMERALS : LATIN_LETTERS).map((symbol) =>
    letterCase === "upper" ? symbol.toUpperCase() : symbol,
  );
  return system === "roman"
    ? { system: "additive", symbols, weights: ROMAN_WEIGHTS, range: "1 3999" }
    : { system: "alphabetic", symbols };
}

/** @param {string} name @returns {CounterStyle | undefined} */
function findStyle(name, depth = 0) {
  const rule = name === "decimal" || BULLET_STYLE.test(name) ? undefined : findCounterStyleRule(name);
  if (!rule || depth > MAX_REFERENCE_DEPTH) return findPredefinedStyle(name);
  const { system, range, pad, negative, prefix, suffix, fallback } = rule;
  const descriptors = Object.entries({ range, pad, negative, prefix, suffix, fallback }).filter(
    ([, value]) => value,
  );
  const tuples = parseSymbols(rule.additiveSymbols);
  const base = system.startsWith("extends ")
    ? findStyle(system.slice("extends ".length), depth + 1)
    : {
        system: system || "symbolic",
        symbols: system === "additive" ? tuples.filter((_, index) => index % 2) : parseSymbols(rule.symbols),
        weights: tuples.filter((_, index) => index % 2 === 0).map(Number),
      };
  return base?.symbols.length ? { ...base, ...Object.fromEntries(descriptors) } : undefined;
}

/** Returns the symbols of `value`, or none if the system cannot represent it. @param {number} value @param {CounterStyle} style @returns {string[]} */
function listSymbols(value, { system, symbols, weights = [] }) {
  const count = symbols.length;
  if (system === "cyclic") return [symbols[(((value - 1) % count) + count) % count]];
  if (system.startsWith("fixed")) {
    const index = value - Number(system.split(" ")[1] ?? 1);
    return index < 0 ? [] : symbols.slice(index, index + 1);
  }
  const result = [];
  let rest = Math.abs(value);
  if (system === "additive") {
    for (const [index, weight] of weights.entries())
      for (; weight && rest >= weight && result.length <= MAX_SYMBOL_COUNT; rest -= weight)
        result.push(symbols[index]);
    return rest ? [] : value ? result : symbols.filter((_, index) => !weights[index]);
  }
  if (system === "symbolic") {
    const length = Math.ceil(rest / count);
    return length > MAX_SYMBOL_COUNT ? [] : Array(length).fill(symbols[(rest - 1) % count]);
  }
  if (count < 2) return [];
  const offset = system === "alphabetic" ? 1 : 0;
  for (; rest > 0; rest = Math.floor((rest - offset) / count))
    result.unshift(symbols[(rest - offset) % count]);
  return value || offset ? result : [symbols[0]];
}

/** @param {number} value @param {CounterStyle} style */
function isInRange(value, { system, range = "auto" }) {
  if (range === "auto") return value >= 0 || !/^(alphabetic|symbolic|additive)$/.test(system);
  return range.split(", ").some((bounds) => {
    // `infinite` parses as NaN, which fails both comparisons.
    const [low, high] = bounds.split(" ").map(Number);
    return !(value < low || value > high);
  });
}

/** A value in a style that is not known here is decimal, and is followed by the style's name. @param {number} value @param {string} name @returns {string} */
export function formatCounter(value, name, depth = 0) {
  if (name === "decimal" || depth > MAX_REFERENCE_DEPTH) return String(value);
  const style = findStyle(name);
  if (!style) return `${value} [counterStyle=${/^[\w-]{1,24}$/.test(name) ? name : "unknown"}]`;
  const symbols = isInRange(value, style) ? listSymbols(value, style) : [];
  if (!symbols.length) return formatCounter(value, style.fallback ?? "decimal", depth + 1);
  const hasSign = value < 0 && !/^(cyclic|fixed)/.test(style.system);
  const [before = "", after = ""] = hasSign ? parseSymbols(style.negative ?? '"-"') : [];
  const [width = "0", padding = ""] = parseSymbols(style.pad);
  const padCount = Math.min(Number(width), MAX_SYMBOL_COUNT) - symbols.length - before.length - after.length;
  return before + padding.repeat(Math.max(padCount, 0)) + symbols.join("") + after;
}

/** As `formatCounter`, with the prefix and the suffix of a list marker. @param {number} value @param {string} name */
export function formatMarker(value, name) {
  const { prefix = '""', suffix = '"."' } = findStyle(name) ?? {};
  return parseSymbols(prefix)[0] + formatCounter(value, name) + parseSymbols(suffix)[0];
}
