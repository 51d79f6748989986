// Finds editors that receive input in a hidden element and draw their text elsewhere, as code editors and
// terminals do. The hidden input is the textbox, and the ancestor in which the text is drawn is its surface.

import {
  containsNode,
  findClosest,
  getChildren,
  getFocusedElement,
  getParent,
  getTag,
  matchesSelector,
} from "./tree.js";

/**
 * @typedef {object} EditorView
 * @property {(Element | Text)[]} textRoots the subtrees that draw the editor's text
 * @property {Element[]} decorations `aria-hidden` subtrees, such as line numbers, and scrollbars
 * @property {boolean} hasTextCursor `cursor: text` distinguishes the text from the rest of the surface
 */

const INPUT_SELECTOR = "textarea, [role=textbox]";
const CONTROL_SELECTOR = `a[href], input, select, textarea, button, [role=button], [role=option], [role=menuitem],
  [role=link], [role=tab], [role=checkbox], [role=radio], [role=switch]`;
const PANEL_FIELD_SELECTOR = "input:not([type=checkbox], [type=radio]), textarea";
const MAX_PANEL_AREA_RATIO = 0.5;
const MAX_HIDDEN_SIZE_PX = 2;
const MAX_HIDDEN_OPACITY = 0.05;
const MIN_SURFACE_SIZE_PX = 12;

/** @type {Map<Element, Element | null>} */
const surfacesByInput = new Map();
/** @type {Map<Node, Element[]>} */
const inputsByRoot = new Map();
/** @type {Map<Element, EditorView>} */
const viewsByInput = new Map();

export function clearEditorCaches() {
  surfacesByInput.clear();
  inputsByRoot.clear();
  viewsByInput.clear();
}

/**
 * @param {Element} element
 * @returns {(EventTarget & { text: string, selectionStart: number, selectionEnd: number, updateSelection: (start: number, end: number) => void }) | null}
 */
export const getEditContext = (element) =>
  (!(element instanceof HTMLFormElement) && /** @type {any} */ (element).editContext) || null;

/** Whether the page's script, and not the browser, maintains the text of `field`. @param {Element} field */
export const isScriptedEditor = (field) => Boolean(getEditContext(field) || getEditorSurface(field));

/** A terminal's input takes one line, and its surface shows output that cannot be edited. @param {Element} field */
export const isTerminal = (field) => field.ariaMultiLine === "false" && getEditorSurface(field) !== null;

/** Returns null unless `input` is the hidden input of an editor. @param {Element} input */
export function getEditorSurface(input) {
  if (!(input instanceof HTMLTextAreaElement || getEditContext(input))) return null;
  if (!surfacesByInput.has(input))
    surfacesByInput.set(input, isHiddenInput(input) ? findSurface(input) : null);
  return surfacesByInput.get(input) ?? null;
}

/** @param {CSSStyleDeclaration} style */
export const isOutOfFlow = ({ position }) => position === "absolute" || position === "fixed";

/** @param {Element} input */
function isHiddenInput(input) {
  const style = getComputedStyle(input);
  if (!isOutOfFlow(style) || input.ariaHidden === "true") return false;
  if (!input.checkVisibility({ visibilityProperty: true })) return false;
  if (input.getAttribute("tabindex") === "-1" && input !== getFocusedElement()) return false;
  const { width, height } = input.getBoundingClientRect();
  const parent = getParent(input);
  return (
    Math.min(width, height) <= MAX_HIDDEN_SIZE_PX ||
    Number(style.opacity) < MAX_HIDDEN_OPACITY ||
    Number(style.zIndex) < 0 ||
    (parent?.clientHeight === 0 && getComputedStyle(parent).overflow === "hidden")
  );
}

/** A form's spam trap is hidden too, but it is among other fields, or outside its container. @param {Element} input */
function findSurface(input) {
  const surface = findClosest(getParent(input), (ancestor) => {
    const { width, height } = ancestor.getBoundingClientRect();
    return Math.min(width, height) >= MIN_SURFACE_SIZE_PX;
  });
  if (!surface || /^(html|body|form)$/.test(getTag(surface))) return null;
  if (getComputedStyle(surface).position === "static") return null;
  const isInFlow = (/** @type {Element} */ control) =>
    control.checkVisibility() &&
    findClosest(control, (part) => part === surface || isOutOfFlow(getComputedStyle(part))) === surface;
  if ([...surface.querySelectorAll(CONTROL_SELECTOR)].some(isInFlow)) return null;
  const [{ left, top }, box] = [input.getBoundingClientRect(), surface.getBoundingClientRect()];
  const isInside = left >= box.left && left <= box.right && top >= box.top && top <= box.bottom;
  return isInside || getEditorView(input, surface).hasTextCursor ? surface : null;
}

/** @param {Element} input @param {Element} surface @returns {EditorView} */
export function getEditorView(input, surface) {
  const view = viewsByInput.get(input) ?? buildView(input, surface);
  viewsByInput.set(input, view);
  return view;
}

/**
 * Returns the element with no text whose scroll position the editor's view follows, or null.
 * @param {Element} surface @param {"overflowX" | "overflowY"} property
 */
export const findScrollbar = (surface, property) =>
  [...surface.children].find(
    (child) =>
      child.childElementCount === 1 &&
      getComputedStyle(child)[property] === "scroll" &&
      !child.textContent.trim(),
  ) ?? null;

/**
 * Whether `element` is a panel with its own field, such as a search box, that covers a part of the editor.
 * @param {Element} element @param {Element} input @param {Element} surface
 */
function isFloatingPanel(element, input, surface) {
  if (containsNode(element, input) || !element.querySelector(PANEL_FIELD_SELECTOR)) return false;
  const [panelBox, surfaceBox] = [element.getBoundingClientRect(), surface.getBoundingClientRect()];
  const areaRatio = (panelBox.width * panelBox.height) / (surfaceBox.width * surfaceBox.height);
  const style = getComputedStyle(element);
  return isOutOfFlow(style) && style.whiteSpaceCollapse === "collapse" && areaRatio < MAX_PANEL_AREA_RATIO;
}

/** @param {Element} input @param {Element} surface @returns {EditorView} */
function buildView(input, surface) {
  const hasTextCursor = (/** @type {Element} */ element) => getComputedStyle(element).cursor === "text";
  /** @type {Set<Element>} */
  const decorations = new Set();
  const scrollbars = [findScrollbar(surface, "overflowX"), findScrollbar(surface, "overflowY")];
  /** @type {(parent: Element, isText: (element: Element) => boolean) => (Element | Text)[]} */
  const collectTextRoots = (parent, isText) =>
    getChildren(parent).flatMap((child) => {
      if (child instanceof Text) return isText(parent) ? [child] : [];
      if (!(child instanceof Element) || child === input) return [];
      const isScrollbar = scrollbars.includes(child) && !containsNode(child, input);
      if (isScrollbar || (child.ariaHidden === "true" && !containsNode(child, input))) decorations.add(child);
      if (isScrollbar) return [];
      if (matchesSelector(child, CONTROL_SELECTOR) || isFloatingPanel(child, input, surface)) return [];
      if (containsNode(child, input) || child.querySelector(CONTROL_SELECTOR))
        return collectTextRoots(child, isText);
      return isText(child) ? [child] : collectTextRoots(child, isText);
    });
  const cursorRoots = collectTextRoots(surface, hasTextCursor);
  return {
    textRoots: cursorRoots.length ? cursorRoots : collectTextRoots(surface, () => true),
    decorations: [...decorations],
    hasTextCursor: cursorRoots.length > 0,
  };
}

/** @param {Node} node */
const getRoot = (node) => /** @type {Document | ShadowRoot} */ (Node.prototype.getRootNode.call(node));

/** Returns the hidden inputs in the document or shadow root of `node`. @param {Node} node */
function listHiddenInputs(node) {
  const root = getRoot(node);
  const inputs =
    inputsByRoot.get(root) ?? [...root.querySelectorAll(INPUT_SELECTOR)].filter(getEditorSurface);
  inputsByRoot.set(root, inputs);
  return inputs;
}

/** Returns the hidden input of the editor that `element` draws text for, or null. @param {Element} element */
export const findHiddenInput = (element) =>
  listHiddenInputs(element).find((input) => {
    const surface = /** @type {Element} */ (getEditorSurface(input));
    if (!containsNode(surface, element)) return false;
    const containsElement = (/** @type {Node} */ root) =>
      root instanceof Element && containsNode(root, element);
    return element === surface || getEditorView(input, surface).textRoots.some(containsElement);
  }) ?? null;

/** @param {Element} element */
export const isEditorSurface = (element) =>
  listHiddenInputs(element).some((input) => getEditorSurface(input) === element);

/**
 * Returns the nodes in `container` that a snapshot omits: the text that is a hidden input's value, and line numbers.
 * @param {Element} container @param {Node} node any node of the document or shadow root to search
 */
export function listEditorNodes(container, node) {
  const viewNodes = listHiddenInputs(node)
    .filter((input) => containsNode(container, input))
    .flatMap((input) => {
      const { textRoots, decorations } = getEditorView(
        input,
        /** @type {Element} */ (getEditorSurface(input)),
      );
      return [...textRoots, ...decorations];
    });
  const gutters = [...getRoot(node).querySelectorAll("[role=textbox][contenteditable]")]
    .map((editor) => editor.previousElementSibling)
    .flatMap((sibling) => (sibling?.ariaHidden === "true" ? [...sibling.children] : []));
  return [...viewNodes, ...gutters.filter((gutter) => /^\d+$/.test(gutter.textContent))];
}

/** Returns all of the text that a scripted editor exposes, readable or not. @param {Element} field */
export function getExposedText(field) {
  const drawnText = (getEditorSurface(field) ?? field).textContent.replaceAll("\u00a0", " ");
  return `${drawnText}\n${getEditContext(field)?.text ?? ""}`;
}

/** Whether the editor has a canvas that is wider than a minimap or a ruler. @param {Element} input */
export function hasTextCanvas(input) {
  const surface = getEditorSurface(input);
  if (!surface) return false;
  return [...surface.querySelectorAll("canvas")].some(
    (canvas) => canvas.clientWidth > surface.clientWidth / 2,
  );
}
