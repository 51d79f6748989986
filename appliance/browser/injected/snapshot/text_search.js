// Finds elements by the text that a snapshot shows for them.

import { reverseText } from "../dom/bidi_overrides.js";
import { canGenerateText, getListMarker, readPseudoContent } from "../dom/generated_text.js";
import { getAccessibleName } from "../dom/names.js";
import { listGeneratedTextCandidates } from "../dom/pseudo_rules.js";
import { isSecret } from "../dom/states.js";
import { removeMarks } from "../dom/text_marks.js";
import { TextReader } from "../dom/text_reader.js";
import {
  findClosest,
  getChildren,
  getFlatText,
  getParent,
  getTag,
  normalizeWhitespace,
} from "../dom/tree.js";
import { getVisibility, getVisibleText, SKIPPED_TAGS } from "../dom/visibility.js";

/** @typedef {[element: Element, distance: number]} Match A lower distance is a better match. */

export const NO_MATCH = Infinity;
/** The marker of a list item, at the start of a query. */
const LIST_MARKER = /^(?:\S{1,8}[.):]|[^\w\s]{1,6})(?= |$)|\[counterstyle/i;

/**
 * Returns 0 for equal text, 1 if only the case differs, 2 for a substring. Marks are optional in `query`, but
 * a text that matches with its marks ranks higher.
 * @param {string} text @param {string} query @returns {number}
 */
export function getMatchDistance(text, query) {
  const compareText = (/** @type {string} */ candidate) => {
    if (candidate === query) return 0;
    const [lowerText, lowerQuery] = [candidate.toLowerCase(), query.toLowerCase()];
    return lowerText === lowerQuery ? 1 : lowerQuery && lowerText.includes(lowerQuery) ? 2 : NO_MATCH;
  };
  const unmarked = removeMarks(text);
  return Math.min(compareText(text), unmarked === text ? NO_MATCH : compareText(unmarked) + 0.125);
}

/** Splits `text` into runs of letters and runs of digits, or into characters if it has neither. @param {string} text */
const splitWords = (text) => [...new Set(text.match(/\p{L}+|\p{N}+/gu) ?? text.match(/\S/gu))];

/** Matches `word` in source text, ignoring case and invisible characters. An override may reverse it. @param {string} word */
const buildWordPattern = (word) =>
  new RegExp(
    [word, reverseText(word)]
      .map((text) => [...text].map(RegExp.escape).join("[\\s\\u200b\\u00ad]*"))
      .join("|"),
    "iu",
  );

/**
 * Returns a fast test of whether a source text may contain `query` once it is drawn. Drawing adds spaces and
 * punctuation, and drops unreadable text, so the test only requires each word.
 * @param {string} query
 */
export function buildPrefilter(query) {
  // Upper case makes "ß" equal to the "SS" that `text-transform` draws.
  const words = splitWords(query.toUpperCase());
  return (/** @type {string} */ text) => {
    const upperText = text.toUpperCase().replace(/[\s\u200b\u00ad]+/g, "");
    return words.every((word) => upperText.includes(word) || upperText.includes(reverseText(word)));
  };
}

/**
 * Returns, for each word, the elements in whose subtree generated text may supply it.
 * @param {(Document | ShadowRoot)[]} searchRoots @param {string[]} words @param {string} query
 */
function findGeneratedWords(searchRoots, words, query) {
  /** @type {Set<Element>[]} */
  const owners = words.map(() => new Set());
  const lowerWords = words.map((word) => word.toLowerCase());
  /** @type {(element: Element, text?: string) => void} */
  const addText = (element, text) => {
    const lowerText = text?.toLowerCase() ?? "";
    const parts = splitWords(lowerText);
    for (const [index, word] of lowerWords.entries()) {
      if (lowerText.includes(word) || parts.some((part) => word.includes(part)))
        findClosest(element, (ancestor) => owners[index].has(ancestor) || !owners[index].add(ancestor));
    }
  };
  for (const root of searchRoots) {
    for (const element of listGeneratedTextCandidates(root).filter(canGenerateText))
      for (const pseudo of ["::before", "::after"])
        addText(element, readPseudoContent(element, pseudo)?.text);
    for (const item of LIST_MARKER.test(query) ? root.querySelectorAll("li") : [])
      addText(item, getListMarker(item));
    for (const element of root.querySelectorAll("bdo, math")) {
      // A drawing's equivalent MathML is hidden, so its text is read from an ancestor.
      const owner = findClosest(element, (ancestor) => getVisibility(ancestor)?.isVisible);
      if (owner && (owner === element || isFormula(owner))) addText(owner, getVisibleText(owner));
    }
  }
  return owners;
}

/** @param {Element} element */
function isFormula(element) {
  const visibility = getVisibility(element);
  return Boolean(
    visibility && new TextReader(getVisibility).findFormulaNodes(getChildren(element), visibility),
  );
}

/** A list item matches with and without its marker. @param {Element} element @param {string} query */
function getTextDistance(element, query) {
  const text = normalizeWhitespace(getVisibleText(element));
  const distance = getMatchDistance(text, query);
  const marker = distance === NO_MATCH ? "" : getListMarker(element);
  return marker && text.startsWith(marker)
    ? Math.min(distance, getMatchDistance(text.slice(marker.length), query))
    : distance;
}

/**
 * Returns the innermost elements whose text contains `query`.
 * @param {(Document | ShadowRoot)[]} searchRoots @param {string} query
 * @param {Element[]} [concealed] receives the innermost elements that have the text only in their source
 * @returns {Match[]}
 */
export function findByText(searchRoots, query, concealed) {
  const words = splitWords(query).sort((first, second) => second.length - first.length);
  const patterns = words.map(buildWordPattern);
  const generatedWordOwners = findGeneratedWords(searchRoots, words, query);
  /** @type {(text: string, element: Element) => boolean} */
  const mayMatch = (text, element) =>
    patterns.every((pattern, index) => pattern.test(text) || generatedWordOwners[index].has(element));
  /** @type {Match[]} */
  const matches = [];
  /** @param {ParentNode} parent @returns {boolean} */
  const searchChildren = (parent) => {
    let found = false;
    for (let child = parent.firstElementChild; child; child = child.nextElementSibling) {
      if (SKIPPED_TAGS.has(getTag(child)) || !mayMatch(child.textContent ?? "", child)) continue;
      const matchCount = matches.length;
      let hasMatch = searchChildren(child);
      // A part of a formula, such as a numerator, would misstate its value.
      if (hasMatch && isFormula(child) && addIfMatching(child))
        matches.splice(matchCount, matches.length - matchCount - 1);
      else hasMatch ||= addIfMatching(child);
      found ||= hasMatch;
    }
    return found;
  };
  /** @param {Element} element */
  const addIfMatching = (element) => {
    const distance = getTextDistance(element, query);
    if (distance !== NO_MATCH) return matches.push([element, distance]) > 0;
    const hasQuery = (/** @type {Node} */ node) =>
      node instanceof Text && getMatchDistance(normalizeWhitespace(node.data), query) !== NO_MATCH;
    if (concealed && [...element.childNodes].some(hasQuery) && !isSecret(element)) concealed.push(element);
    return false;
  };
  for (const searchRoot of searchRoots) {
    const hasOwnMatch =
      searchRoot instanceof ShadowRoot && mayMatch(searchRoot.textContent ?? "", searchRoot.host);
    if (!searchChildren(searchRoot) && hasOwnMatch) addIfMatching(searchRoot.host);
    // Text may be split between a shadow root and slotted nodes, so that neither tree contains all of it.
    for (const { parentElement: slotParent } of searchRoot === document
      ? []
      : searchRoot.querySelectorAll("slot")) {
      const isSplit = slotParent?.textContent?.trim() && !mayMatch(slotParent.textContent, slotParent);
      if (slotParent && isSplit && mayMatch(getFlatText(slotParent), slotParent)) addIfMatching(slotParent);
    }
    for (const input of searchRoot.querySelectorAll("input:is([type=button], [type=submit], [type=reset])")) {
      matches.push([input, getMatchDistance(getAccessibleName(input, "button"), query)]);
    }
  }
  if (searchRoots.length === 1) return matches;
  // Roots are searched separately, so a match may be an ancestor of a match in another root.
  const ancestors = new Set();
  for (const [element, distance] of matches) {
    if (distance !== NO_MATCH)
      findClosest(getParent(element), (ancestor) => ancestors.has(ancestor) || !ancestors.add(ancestor));
  }
  return matches.filter(([element]) => !ancestors.has(element));
}
