// Computes CSS counters and list item numbers, which no DOM API exposes.

import { findClosest, getChildren, getParent, getTag } from "./tree.js";

/** The instances of each counter that are in scope, outermost first. @typedef {Map<string, { value: number, scope: object }[]>} Counters */

/** @type {Map<Element, number>} */
const itemNumbers = new Map();
/** @type {Map<Element, Record<string, Map<string, number[]>>>} */
const valuesByElement = new Map();
/** Advances through the document only as far as the last requested element. @type {Generator<void> | null} */
let traversal = null;

export function clearCounterCaches() {
  itemNumbers.clear();
  valuesByElement.clear();
  traversal = null;
}

/** Parses a computed `counter-reset`, `counter-increment` or `counter-set`. @param {string} value @returns {[string, number][]} */
const parseCounterList = (value) =>
  value === "none"
    ? []
    : [...value.matchAll(/(\S+) (-?\d+)/g)].map(([, name, count]) => [name, Number(count)]);

/** @param {Element} item has `display: list-item` */
export function getItemNumber(item) {
  const isList = (/** @type {Element} */ element) => /^(ol|ul|menu)$/.test(getTag(element));
  const parent = getParent(item);
  const list = itemNumbers.has(item) ? null : (findClosest(parent, isList) ?? parent);
  if (list) {
    /** @type {(element: Element) => Element[]} */
    const listItems = (element) =>
      getChildren(element).flatMap((child) => {
        if (!(child instanceof Element) || isList(child)) return [];
        const { display } = getComputedStyle(child);
        return display === "none" ? [] : display.includes("list-item") ? [child] : listItems(child);
      });
    /** @type {(value: string) => number | undefined} */
    const findListCounter = (value) => new Map(parseCounterList(value)).get("list-item");
    const items = listItems(list);
    const step = list instanceof HTMLOListElement && list.reversed ? -1 : 1;
    const hasStart = list instanceof HTMLOListElement && list.hasAttribute("start");
    const start = hasStart ? list.start : step < 0 ? items.length : 1;
    let number = findListCounter(getComputedStyle(list).counterReset) ?? start - step;
    for (const element of items) {
      const value = Number.parseInt(element.getAttribute("value") ?? "", 10);
      number = Number.isNaN(value) ? number + step : value;
      itemNumbers.set(element, number);
    }
  }
  return itemNumbers.get(item) ?? 1;
}

/** Returns the nested values of a counter, outermost first. @param {Element} element @param {string} pseudo @param {string} name */
export function getCounterValues(element, pseudo, name) {
  if (name === "list-item") {
    const numbers = [];
    for (let item = /** @type {Element | null} */ (element); item; item = getParent(item))
      if (getComputedStyle(item).display.includes("list-item")) numbers.unshift(getItemNumber(item));
    if (numbers.length) return numbers;
  }
  traversal ??= traverseElement(document.documentElement, new Map(), document);
  while (!valuesByElement.get(element)?.[pseudo] && !traversal.next().done);
  return valuesByElement.get(element)?.[pseudo]?.get(name) ?? [0];
}

/** @param {CSSStyleDeclaration} style @param {Counters} counters @param {object} scope the parent of the styled box */
function updateCounters(style, counters, scope) {
  /** @type {(name: string, value: number) => { value: number }} */
  const resetCounter = (name, value) => {
    const instance = { value, scope };
    counters.set(name, [...(counters.get(name) ?? []).filter((other) => other.scope !== scope), instance]);
    return instance;
  };
  const getInstance = (/** @type {string} */ name) => counters.get(name)?.at(-1) ?? resetCounter(name, 0);
  for (const [name, value] of parseCounterList(style.counterReset)) resetCounter(name, value);
  for (const [name, value] of parseCounterList(style.counterIncrement)) getInstance(name).value += value;
  for (const [name, value] of parseCounterList(style.counterSet)) getInstance(name).value = value;
}

/** @param {Element} element @param {Counters} siblingCounters @param {object} parent @returns {Generator<void>} */
function* traverseElement(element, siblingCounters, parent) {
  const style = getComputedStyle(element);
  if (style.display === "none") return;
  const inherited = new Map(siblingCounters);
  updateCounters(style, siblingCounters, parent);
  const counters = new Map(siblingCounters);
  // A counter that is nested in an ancestor's counter of the same name is not visible to later siblings.
  for (const [name, instances] of inherited)
    if (instances.at(-1)?.scope !== parent) siblingCounters.set(name, instances);
  /** @param {string} pseudo */
  const visitPseudo = (pseudo) => {
    const pseudoStyle = getComputedStyle(element, pseudo);
    if (/^(none|normal)$/.test(pseudoStyle.content) || pseudoStyle.display === "none") return;
    updateCounters(pseudoStyle, counters, element);
    const values = new Map([...counters].map(([name, stack]) => [name, stack.map(({ value }) => value)]));
    valuesByElement.set(element, { ...valuesByElement.get(element), [pseudo]: values });
  };
  if (style.display.includes("list-item")) visitPseudo("::marker");
  visitPseudo("::before");
  yield;
  for (const child of getChildren(element))
    if (child instanceof Element) yield* traverseElement(child, counters, element);
  visitPseudo("::after");
}
