// Resolves a target to elements, using the same roles and names as a snapshot.

import { getDrawnName } from "../dom/drawn_names.js";
import { getAccessibleName, getLabels } from "../dom/names.js";
import { queryAll } from "../dom/queries.js";
import {
  CHECKABLE_ROLES,
  CONTROL_ROLES,
  FIELD_ROLES,
  FRAME_SELECTOR,
  getRole,
  normalizeRole,
} from "../dom/roles.js";
import { runWithoutSecretAttributes } from "../dom/secret_guard.js";
import {
  containsNode,
  findClosest,
  findClosestBySelector,
  getNodeId,
  listRoots,
  matchesSelector,
  normalizeWhitespace,
} from "../dom/tree.js";
import { getVisibleText, isVisible } from "../dom/visibility.js";
import { describeElement } from "./lines.js";
import { buildPrefilter, findByText, getMatchDistance, NO_MATCH } from "./text_search.js";
import { getPageRoot } from "./walker.js";

/** @typedef {{ role?: string, name?: string, label?: string, testId?: string, text?: string, css?: string, xpath?: string, exact?: boolean }} Target */
/** @typedef {import("./text_search.js").Match} Match */

const MAX_REPORTED_MATCHES = 8;

/** @param {Target} target @param {(Document | ShadowRoot)[]} searchRoots @param {Element[]} concealed @returns {Match[]} */
function findCandidates(target, searchRoots, concealed) {
  /** @type {(elements: Element[]) => Match[]} */
  const toExactMatches = (elements) => elements.map((element) => [element, 0]);
  if (target.css) return toExactMatches(queryAll(target.css, searchRoots));
  if (target.testId)
    return toExactMatches(queryAll(`[data-testid="${CSS.escape(target.testId)}"]`, searchRoots));
  if (target.xpath) {
    const result = document.evaluate(target.xpath, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    const nodes = Array.from({ length: result.snapshotLength }, (_, index) => result.snapshotItem(index));
    return toExactMatches(nodes.flatMap((node) => findClosest(node, () => true) ?? []));
  }
  if (target.text) {
    const findControl = (/** @type {Element} */ element) =>
      findClosest(element, (ancestor) => CONTROL_ROLES.has(getRole(ancestor)));
    const query = normalizeWhitespace(target.text);
    // The options of a closed dropdown are not drawn.
    const options = /** @type {HTMLOptionElement[]} */ (
      queryAll("select:is(:open, [size], [multiple]) option", searchRoots)
    );
    return [
      ...findByText(searchRoots, query, concealed),
      ...options.map((option) => /** @type {Match} */ ([option, getMatchDistance(option.label, query)])),
    ].map(([element, distance]) => [findControl(element) ?? element, distance]);
  }
  if (target.label) {
    const query = normalizeWhitespace(target.label);
    const labelled = queryAll(
      "input, select, textarea, button, output, [aria-label], [aria-labelledby]",
      searchRoots,
    );
    return labelled.map((element) => {
      const role = getRole(element);
      const names = [
        getAccessibleName(element, role, { fromContent: false }),
        getDrawnName(element, role, false),
        ...getLabels(element).map((label) => normalizeWhitespace(getVisibleText(label))),
      ];
      const distance = Math.min(...names.map((name) => getMatchDistance(name, query)));
      // A field ranks above a region or a button of the same name.
      return [element, FIELD_ROLES.has(role) || CHECKABLE_ROLES.has(role) ? distance : distance + 0.5];
    });
  }
  const role = normalizeRole(target.role?.toLowerCase() ?? "");
  const query = target.name === undefined ? null : normalizeWhitespace(target.name);
  const mayContainQuery = buildPrefilter(query ?? "");
  /** @param {Element} element @param {string} query */
  const getNameDistance = (element, query) => {
    const accessibleName = getAccessibleName(element, role);
    if (!accessibleName && !CONTROL_ROLES.has(role))
      return getMatchDistance(normalizeWhitespace(getVisibleText(element)), query);
    // The drawn name costs more, and has no letter or digit that these lack.
    if (!mayContainQuery(`${accessibleName} ${element.getAttribute("title") ?? ""}`)) return NO_MATCH;
    const name = getDrawnName(element, role);
    // The name also matches as Chromium computes it, with and without `text-transform` applied.
    const aliases = [accessibleName, getAccessibleName(element, role, { ignoresTextTransform: true })];
    const aliasDistance = Math.min(...aliases.map((alias) => getMatchDistance(alias, query)));
    return Math.min(
      getMatchDistance(name, query),
      name === accessibleName ? aliasDistance : aliasDistance + 0.125,
    );
  };
  const withRole = queryAll("*", searchRoots).filter((element) => getRole(element) === role);
  return withRole.map((element) => [element, query === null ? 0 : getNameDistance(element, query)]);
}

/** @param {Target} target @param {boolean} forUpload includes hidden file inputs */
export function locateTarget(target, forUpload) {
  const searchRoots = listRoots();
  /** @type {Element[]} */
  const concealed = [];
  let matches;
  try {
    const runSearch = () => findCandidates(target, searchRoots, concealed);
    matches = (target.css || target.xpath ? runWithoutSecretAttributes(runSearch) : runSearch()).filter(
      ([, distance]) => distance < (target.exact ? 1 : NO_MATCH),
    );
  } catch (error) {
    if (error instanceof RangeError) throw error;
    return { problem: "syntax" };
  }
  const root = getPageRoot();
  const isUsable = (/** @type {Element} */ element) =>
    (isVisible(findClosestBySelector(element, "select") ?? element) && containsNode(root, element)) ||
    (forUpload && matchesSelector(element, "input[type=file]"));
  const usableMatches = matches.filter(([element]) => isUsable(element));
  // Among equal matches, an element that is not behind a dialog ranks higher.
  const matchesByRank = Map.groupBy(usableMatches, ([element, distance]) =>
    findClosest(element, (ancestor) => ancestor.ariaHidden === "true" || ancestor.hasAttribute("inert")) ||
    (forUpload && !isVisible(element))
      ? distance + 0.25
      : distance,
  );
  const rank = Math.min(9, ...matchesByRank.keys());
  const bestMatches = [...new Set(matchesByRank.get(rank)?.map(([element]) => element))];
  const frames = queryAll(FRAME_SELECTOR, searchRoots).filter(isUsable);
  return {
    rank,
    count: bestMatches.length,
    found: bestMatches.slice(0, MAX_REPORTED_MATCHES).map(describeElement),
    unseen: matches.length - usableMatches.length + concealed.length,
    frames: frames.map(getNodeId),
  };
}
