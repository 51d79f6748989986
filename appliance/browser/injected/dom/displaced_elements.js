// Lists the elements that a style may draw far from their position in the document. The style sheets select
// them, because reading the style of every element would add about half to the time of a brief snapshot.

import { queryCached } from "./query_cache.js";
import { splitValue } from "./shapes.js";
import { RuleIndex } from "./style_rules.js";
import { listShadowRoots, queryDescendants } from "./tree.js";

const DISPLACING_DECLARATION =
  /position:\s*(absolute|fixed)|(^|[;\s])(top|bottom|left|right|inset):\s*(-?\d\d|calc|var)|translate|matrix|margin(-top)?:[^;]*-\d\d/i;
const PSEUDO_ELEMENT = /::(before|after)/g;
/** More queries than this cost more than reading the style of every element. */
const MAX_SELECTORS = 120;

/** Listing shadow roots is slow, so it is repeated only on a page that has any. */
let mayHaveShadowRoots = true;

export function recordShadowRoot() {
  mayHaveShadowRoots = true;
}

/** Resolves `&` in a nested rule. @param {CSSRule | null} rule @returns {string} */
function getFullSelector(rule) {
  if (!(rule instanceof CSSStyleRule)) return rule ? getFullSelector(rule.parentRule) : "*";
  return rule.selectorText.replace(/(?<!\\)&/g, () => `:is(${getFullSelector(rule.parentRule)})`);
}

const displacingSelectors = new RuleIndex((rule) => {
  if (!DISPLACING_DECLARATION.test(rule.style.cssText)) return [];
  const selectorList = getFullSelector(rule);
  // Chromium optimizes a query only if it has a single selector.
  const selectors = /["\\]/.test(selectorList) ? [selectorList] : splitValue(selectorList, ",");
  return selectors.flatMap((selector) => {
    if (!selector.includes("::")) return [{ selector, isPseudo: false }];
    const hostSelector = selector.replace(/(?<=^|[\s>+~,(])::/g, "*::").replace(PSEUDO_ELEMENT, "");
    // A pseudo-element covers text only with its background.
    return rule.style.backgroundColor ? [{ selector: hostSelector, isPseudo: true }] : [];
  });
}, CSSStyleRule);

/** @param {Element} element */
function hasDisplacedStyle(element) {
  const style = getComputedStyle(element);
  return style.position !== "static" || style.transform !== "none";
}

/** Maps each element to whether it may have a displaced pseudo-element. */
export function findDisplacedElements() {
  const shadowRoots = mayHaveShadowRoots ? listShadowRoots(document) : [];
  mayHaveShadowRoots = shadowRoots.length > 0;
  /** @type {Map<Element, boolean>} */
  const elements = new Map();
  for (const root of [document, ...shadowRoots]) {
    const entries = displacingSelectors.listEntries(root);
    if (entries.length > MAX_SELECTORS || entries.includes(null)) {
      for (const element of queryDescendants(root, ":not(tr, td, th, span, a, code), :empty"))
        if (Element.prototype.checkVisibility.call(element) && hasDisplacedStyle(element))
          elements.set(element, false);
    } else {
      for (const { selector, isPseudo } of entries.filter((entry) => entry !== null))
        for (const element of queryRoot(root, selector))
          elements.set(element, isPseudo || elements.get(element) === true);
    }
    for (const element of queryRoot(root, "[style]")) {
      const declarations = Element.prototype.getAttribute.call(element, "style") ?? "";
      if (DISPLACING_DECLARATION.test(declarations) && !elements.has(element)) elements.set(element, false);
    }
  }
  return elements;
}

/** @param {Document | ShadowRoot} root @param {string} selector */
function queryRoot(root, selector) {
  if (root instanceof ShadowRoot && /^:host(\([^()]*\))?$/.test(selector)) return [root.host];
  try {
    return root === document ? queryCached(selector) : queryDescendants(root, selector);
  } catch {
    // A selector with a namespace prefix is valid only in its sheet.
    return [];
  }
}
