// Records the elements that the page has mutated since the last snapshot.

const MAX_CHANGES = 20;

/** @type {Set<Element>} */
const changedElements = new Set();
const observer = new MutationObserver((records) => {
  for (const record of records) {
    for (const node of record.addedNodes.length ? record.addedNodes : [record.target]) {
      const element = node instanceof Element ? node : node.parentElement;
      if (changedElements.size >= MAX_CHANGES) return observer.disconnect();
      if (element && (record.addedNodes.length || !record.removedNodes.length)) changedElements.add(element);
    }
  }
});

/**
 * Returns the elements mutated since the last call. A brief snapshot includes them even outside the viewport.
 */
export function takeChangedElements() {
  const elements = [...changedElements];
  changedElements.clear();
  observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
  return elements;
}
