// Inserts pasted content at the selection, as one undoable edit with one `input` event.

/** `setHTML` always removes scripts and event handlers. These elements would change the whole document. */
const SANITIZER = { removeElements: ["base", "link", "meta", "style", "title"] };

let isInserting = false;

const createInertBody = () => document.implementation.createHTMLDocument().body;

/** @param {Element} field */
export function getSelectedRanges(field) {
  const selection = /** @type {Document} */ (field.getRootNode()).getSelection();
  return selection?.rangeCount ? [selection.getRangeAt(0)] : [];
}

/** Returns whether the command ran, as each exported function does. @param {string} command @param {string} value */
function runCommand(command, value) {
  isInserting = true;
  try {
    return document.execCommand(command, false, value);
  } finally {
    isInserting = false;
  }
}

/** @param {Element} field @param {HTMLElement} container whose children are inserted */
function insertChildren(field, container) {
  try {
    return runCommand("insertHTML", container.innerHTML);
  } catch {
    // The page requires Trusted Types. This edit is not on the undo stack.
    if (field instanceof HTMLTextAreaElement) {
      field.setRangeText(container.textContent, field.selectionStart, field.selectionEnd, "end");
    } else {
      const [range] = getSelectedRanges(field);
      const fragment = new DocumentFragment();
      while (container.firstChild) fragment.append(container.firstChild);
      range.deleteContents();
      range.insertNode(fragment);
      range.collapse();
    }
    const options = { bubbles: true, composed: true, inputType: "insertFromPaste" };
    return field.dispatchEvent(new InputEvent("input", options));
  }
}

/** `html` may come from another site, and must not run in this one. @param {Element} field @param {string} html */
export function insertHtml(field, html) {
  const container = createInertBody();
  /** @type {any} */ (container).setHTML(html, { sanitizer: SANITIZER });
  return insertChildren(field, container);
}

/** @param {Element} field @param {string} text */
export function insertText(field, text) {
  // For several lines, this command fires an `input` event for each, and takes quadratic time.
  if (!text.includes("\n")) return runCommand("insertText", text);
  const container = createInertBody();
  const span = container.ownerDocument.createElement("span");
  span.textContent = text;
  if (field instanceof HTMLTextAreaElement) return insertChildren(field, span);
  span.style.whiteSpace = "pre-wrap";
  container.append(span);
  return insertChildren(field, container);
}

/** @param {string} url */
export const insertImage = (url) => runCommand("insertImage", url);

// The monitor then reports the `inputType` of a paste.
performance.addEventListener("fumehood:clipboard-is-inserting", (event) => {
  if (isInserting) event.preventDefault();
});
