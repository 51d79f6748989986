// Selects the elements that may have generated text, from the document's style sheets. Reading the style of
// every pseudo-element instead would add about a third to the time of a snapshot.

import { RuleIndex } from "./style_rules.js";
import { getShadowRoot, getTag, matchesSelector } from "./tree.js";

/** Stands for every element: the selector has no class, id, tag or attribute, or its sheet cannot be read. */
const ANY_ELEMENT = "*";
const PSEUDO_ELEMENT = /::(?:before|after|marker)/;
/** A `content` value without text. Icon fonts use private-use characters. */
const EMPTY_CONTENT = /^(none|normal|"[\s\p{Co}\u200b]*"( \/ "")?|)$/u;
/** `querySelectorAll` tests each selector against each element, so a longer list is slower than `*`. */
const MAX_QUERY_KEYS = 30;

/** Simple selectors, one of which each element with generated text matches. @type {Set<string> | null} */
let keys = null;
/** @type {string[]} */
let attributeNames = [];
/** The keys as a selector list, or "" if there are too many. */
let shortSelector = "";
/** Matches the elements that may have a positioned pseudo-element. @type {string | null} */
let positionedSelector = null;
/** @type {Map<string, CSSCounterStyleRule> | null} */
let counterStyleRules = null;

export function clearPseudoRuleCache() {
  keys = null;
  positionedSelector = null;
  counterStyleRules = null;
}

const counterStyleIndex = new RuleIndex((rule) => [rule], CSSCounterStyleRule);

/** Returns the last `@counter-style` rule named `name` in the document's readable style sheets. @param {string} name */
export function findCounterStyleRule(name) {
  counterStyleRules ??= new Map(
    counterStyleIndex
      .listEntries(document)
      .flatMap((rule) => (rule && isActive(rule) ? [[rule.name, rule]] : [])),
  );
  return counterStyleRules.get(name);
}

/** Whether the conditions of the rules and sheets around `rule` hold. @param {CSSRule} rule @returns {boolean} */
function isActive({ parentRule, parentStyleSheet: sheet }) {
  if (parentRule instanceof CSSMediaRule && !matchMedia(parentRule.conditionText).matches) return false;
  if (parentRule instanceof CSSSupportsRule && !CSS.supports(parentRule.conditionText)) return false;
  if (parentRule) return isActive(parentRule);
  if (!sheet || sheet.disabled || !matchMedia(sheet.media.mediaText).matches) return false;
  return !sheet.ownerRule || isActive(sheet.ownerRule);
}

/** Returns one simple selector for each pseudo-element in a selector list. @param {string} selectorText */
function parseKeys(selectorText) {
  let selectors = selectorText.replace(/\\[0-9a-f]{1,6} ?|\\./gi, "\0").replace(/"[^"]*"/g, "");
  selectors = selectors.replace(/\[([\w-]+)[^\]]*\]/g, "[$1]");
  while (/\([^()]*\)/.test(selectors)) selectors = selectors.replace(/\([^()]*\)/g, "");
  return selectors
    .split(",")
    .filter((selector) => PSEUDO_ELEMENT.test(selector))
    .map((selector) => {
      const compound = selector.split(/[\s>+~]/).at(-1) ?? "";
      const simpleSelectors = compound.match(/^[a-z][\w-]*(?![\w|-])|[.#][^.#:[&]+|\[[\w-]+\]/g) ?? [];
      const key = simpleSelectors.findLast((simple) => /^[.#]/.test(simple)) ?? simpleSelectors.at(-1);
      return key && !key.includes("\0") ? key : ANY_ELEMENT;
    });
}

const pseudoRules = new RuleIndex(
  (rule) => (PSEUDO_ELEMENT.test(rule.selectorText) ? [{ rule, keys: parseKeys(rule.selectorText) }] : []),
  CSSStyleRule,
);

/** @param {(style: CSSStyleDeclaration) => boolean} isRelevant */
const listKeys = (isRelevant) =>
  pseudoRules.listEntries(document).flatMap((entry) => {
    if (!entry) return [ANY_ELEMENT];
    return entry.rule.cssRules.length || isRelevant(entry.rule.style) ? entry.keys : [];
  });

function getKeys() {
  if (!keys) {
    keys = new Set(["q", ...listKeys(({ content }) => !EMPTY_CONTENT.test(content))]);
    shortSelector = keys.size > MAX_QUERY_KEYS ? "" : [...keys].join();
    attributeNames = [...keys].filter((key) => key[0] === "[").map((key) => key.slice(1, -1));
  }
  return keys;
}

/** The style sheets of shadow roots are not indexed. @param {Element} element */
const hasShadowStyles = (element) =>
  Boolean(element.getRootNode() !== document || getShadowRoot(element) || element.assignedSlot);

/** @param {Element} element */
export function mayHavePositionedPseudo(element) {
  if (positionedSelector === null) {
    const positionedKeys = new Set(listKeys(({ position }) => position !== ""));
    positionedSelector = positionedKeys.has(ANY_ELEMENT) ? ANY_ELEMENT : [...positionedKeys].join();
  }
  return (
    (positionedSelector !== "" && matchesSelector(element, positionedSelector)) || hasShadowStyles(element)
  );
}

/** @param {Element} element */
export function mayHaveGeneratedText(element) {
  const candidates = getKeys();
  if (candidates.has(ANY_ELEMENT) || candidates.has(getTag(element))) return true;
  if (hasShadowStyles(element)) return true;
  if (candidates.size === 1 || !element.hasAttributes()) return false;
  if (shortSelector) return matchesSelector(element, shortSelector);
  const classes = element.getAttribute("class")?.split(/\s+/) ?? [];
  return (
    classes.some((name) => candidates.has(`.${name}`)) ||
    candidates.has(`#${element.getAttribute("id")}`) ||
    attributeNames.some((name) => element.hasAttribute(name))
  );
}

/** Returns a superset of the elements in `root` that have generated text. @param {Document | ShadowRoot} root */
export function listGeneratedTextCandidates(root) {
  if (root instanceof ShadowRoot) return [root.host, ...root.querySelectorAll("*")];
  getKeys();
  return [...root.querySelectorAll(shortSelector || "*")];
}
