// Traverses the flat tree (the DOM with shadow roots and slots resolved), and assigns node ids.

const MIN_SWEEP_SIZE = 1000;
/** Excludes common elements that cannot host a shadow root. */
const HOST_SELECTOR =
  ":not(a, td, th, tr, li, dd, dt, code, em, b, i, strong, br, img, button, input, option, path)";

// Prevents DOM clobbering: with <input name="firstChild">, `form.firstChild` is the input.
/** @type {(owner: object, name: string) => (node: Node) => any} */
const bindNativeGetter = (owner, name) => {
  const nativeGetter = /** @type {() => any} */ (Object.getOwnPropertyDescriptor(owner, name)?.get);
  return (node) => nativeGetter.call(node);
};
/** @type {(node: Node) => Node | null} */
export const getFirstChild = bindNativeGetter(Node.prototype, "firstChild");
/** @type {(node: Node) => Node | null} */
export const getNextSibling = bindNativeGetter(Node.prototype, "nextSibling");
/** @type {(node: Node) => Node | null} */
const getParentNode = bindNativeGetter(Node.prototype, "parentNode");
/** @type {(element: Element) => string} */
export const getTag = bindNativeGetter(Element.prototype, "localName");
/** @param {Element} element @param {string} selector */
export const matchesSelector = (element, selector) => Element.prototype.matches.call(element, selector);
/**
 * As `findClosest`, but by selector and within the element's own root.
 * @param {Element} element @param {string} selector
 */
export const findClosestBySelector = (element, selector) => Element.prototype.closest.call(element, selector);

/** @type {WeakMap<Element, ShadowRoot>} */
const closedRoots = new WeakMap();
/** @param {ShadowRoot} root */
export const registerClosedRoot = (root) => closedRoots.set(root.host, root);
/** @param {Element} element */
export const hasClosedRoot = (element) => closedRoots.has(element);
/** @param {Element} element */
export const getShadowRoot = (element) =>
  element.shadowRoot instanceof ShadowRoot ? element.shadowRoot : closedRoots.get(element);

/** @param {Element} element @returns {Node[]} */
export function getChildren(element) {
  if (element instanceof HTMLSlotElement) {
    const assigned = element.assignedNodes();
    if (assigned.length) return assigned;
  }
  const children = [];
  const host = getShadowRoot(element) ?? element;
  for (let child = getFirstChild(host); child; child = getNextSibling(child)) children.push(child);
  return children;
}

/** @type {WeakMap<Element, Map<string, Text>>} */
const virtualNodesByParent = new WeakMap();
/** @type {WeakMap<Node, { parent: Element, key: string }>} */
const virtualOrigins = new WeakMap();

/**
 * Returns a detached text node that stands for content without a node, such as `::before` text. It is the same
 * node in each call, so that diffs and cursors can refer to it.
 * @param {Element} parent @param {string} key
 */
export function getVirtualNode(parent, key, text = "") {
  const nodes = virtualNodesByParent.get(parent) ?? new Map();
  /** @type {Text} */
  const node = nodes.get(key) ?? new Text();
  virtualNodesByParent.set(parent, nodes.set(key, node));
  virtualOrigins.set(node, { parent, key });
  node.data = text;
  return node;
}

/** Returns undefined for a node of the document. @param {Node} node */
export const getVirtualKey = (node) => virtualOrigins.get(node)?.key;

/** @param {Node} node @returns {Element | null} */
export function getParent(node) {
  const slot = /** @type {Element} */ (node).assignedSlot;
  if (slot instanceof HTMLSlotElement) return slot;
  const parent = getParentNode(node);
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return virtualOrigins.get(node)?.parent ?? null;
  // `assignedSlot` is null for a slot in a closed root.
  for (const closedSlot of closedRoots.get(parent)?.querySelectorAll("slot") ?? []) {
    if (closedSlot.assignedNodes().includes(node)) return closedSlot;
  }
  return parent;
}

/** @param {Node | null} node @param {(element: Element) => unknown} predicate @returns {Element | null} */
export function findClosest(node, predicate) {
  let element = node instanceof Element ? node : node && getParent(node);
  while (element && !predicate(element)) element = getParent(element);
  return element;
}

/** @param {Element} ancestor @param {Node | null} node */
export const containsNode = (ancestor, node) => findClosest(node, (element) => element === ancestor) !== null;

/** `querySelectorAll`, which a form's field cannot shadow. @param {ParentNode} parent @param {string} selector */
export function queryDescendants(parent, selector) {
  const { prototype } =
    parent instanceof Element ? Element : parent === document ? Document : DocumentFragment;
  return prototype.querySelectorAll.call(parent, selector);
}

/** Returns the shadow roots of `parent` and of its descendants, at any depth. @param {Document | Element} parent */
export function listShadowRoots(parent) {
  /** @type {ShadowRoot[]} */
  const roots = [];
  const addRoots = (/** @type {Iterable<Element>} */ elements) => {
    for (const element of elements) {
      const root = getShadowRoot(element);
      if (root) roots.push(root);
    }
  };
  if (parent instanceof Element) addRoots([parent]);
  addRoots(queryDescendants(parent, HOST_SELECTOR));
  for (const root of roots) addRoots(queryDescendants(root, HOST_SELECTOR));
  return roots;
}

/** The document and every shadow root in it. @returns {(Document | ShadowRoot)[]} */
export const listRoots = () => [document, ...listShadowRoots(document)];

/** @param {(root: Document | ShadowRoot) => Element | null} queryRoot */
function findInnermost(queryRoot) {
  let element = queryRoot(document);
  for (let root = element && getShadowRoot(element); root; root = getShadowRoot(element)) {
    const inner = queryRoot(root);
    if (!inner || inner === element) break;
    element = inner;
  }
  return element;
}

export const getFocusedElement = () => findInnermost((root) => root.activeElement);

/** @param {number} x @param {number} y */
export const getElementAtPoint = (x, y) =>
  findInnermost((root) => {
    const hitElement = root.elementFromPoint(x, y);
    // A hit test on slotted text returns the host, although the text is rendered in the slot's parent.
    if (!(root instanceof ShadowRoot) || hitElement !== root.host) return hitElement;
    return root.elementsFromPoint(x, y).find((candidate) => candidate.getRootNode() === root) ?? hitElement;
  });

/** @param {string} text @param {RegExp} pattern matches a run of whitespace */
const collapseWhitespace = (text, pattern) =>
  text.replace(pattern, " ").replaceAll("\u00ad", "").toWellFormed();

/** @param {string} text */
export const normalizeWhitespace = (text) => collapseWhitespace(text, /[\s\u200b]+/g).trim();

/** As `normalizeWhitespace`, but keeps non-breaking spaces unless `text` is blank. @param {string} text */
export function normalizeBreakingWhitespace(text) {
  const result = collapseWhitespace(text, /(?:[^\S\u00a0\u2007\u202f]|\u200b)+/g);
  return result.trim() && result.replace(/^ +| +$/g, "");
}

/** Returns `text.slice(start, end)` without the half of a surrogate pair at either end. @param {string} text @param {number} start @param {number} end */
export const sliceText = (text, start, end) =>
  text.slice(start, end).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, "");

/** @param {string} text @param {number} maxLength */
export const truncateText = (text, maxLength) =>
  text.length > maxLength ? `${sliceText(text, 0, maxLength)}…` : text;

/**
 * Returns about the first `maxLength` characters of the flat tree's text.
 * @param {Node} node @returns {string}
 */
export function getFlatText(node, maxLength = 2000) {
  if (!(node instanceof Element)) return node instanceof Text ? node.data : "";
  let text = "";
  for (const child of /^(style|script)$/.test(getTag(node)) ? [] : getChildren(node)) {
    if (text.length >= maxLength) break;
    text += getFlatText(child, maxLength - text.length);
  }
  return text;
}

// The isolated world has its own wrapper for each node, so the page cannot read or set this property.
const NODE_ID = Symbol();
/** Creating a WeakRef is slow, so only detached nodes get one. @type {Map<number, Node | WeakRef<Node>>} */
const nodesById = new Map();
let lastId = 0;
let sweepThreshold = MIN_SWEEP_SIZE;

/** @param {Node & { [NODE_ID]?: number }} node */
export function getNodeId(node) {
  if (node[NODE_ID] === undefined) {
    if (nodesById.size >= sweepThreshold) releaseDetachedNodes();
    node[NODE_ID] = ++lastId;
    nodesById.set(lastId, node);
  }
  return node[NODE_ID];
}

function releaseDetachedNodes() {
  for (const [id, entry] of nodesById) {
    if (!(entry instanceof WeakRef)) {
      if (!entry.isConnected) nodesById.set(id, new WeakRef(entry));
    } else if (!entry.deref()) nodesById.delete(id);
  }
  sweepThreshold = Math.max(MIN_SWEEP_SIZE, 2 * nodesById.size);
}

/** Returns null unless the node is still connected to this document. @param {number} id */
export function getNodeById(id) {
  const entry = nodesById.get(id);
  const node = entry instanceof WeakRef ? entry.deref() : entry;
  const anchor = node && (virtualOrigins.get(node)?.parent ?? node);
  return node && anchor?.isConnected && anchor.ownerDocument === document ? node : null;
}
