// Chromium lays a field out again after each line that it inserts, which takes quadratic time. So most lines of a
// long text are assigned. The last are inserted, and the page gets the events of a real edit.

const MAX_INSERTED_LINES = 50;

/** @param {string} text */
const splitLines = (text) => text.split(/\r\n?|\n/);

/** @param {string} text */
export const isLongText = (text) => splitLines(text).length > MAX_INSERTED_LINES;

/**
 * Replaces the content of `field` with the first lines of `text`. Returns the rest, to insert at the caret.
 * @param {Element} field a textarea or an editing host @param {string} text
 */
export function assignFirstLines(field, text) {
  const lines = splitLines(text);
  // Two lines contain a line break, so the rest is never empty.
  const remainder = lines.splice(-2, 2, "").join("\n");
  if (field instanceof HTMLTextAreaElement) {
    field.value = lines.join("\n");
    field.setSelectionRange(field.value.length, field.value.length);
  } else {
    field.replaceChildren(...lines.map(createLineElement));
    getSelection()?.collapse(field.lastChild, 0);
  }
  return remainder;
}

/** @param {string} line */
function createLineElement(line) {
  const element = document.createElement("div");
  element.append(line || document.createElement("br"));
  if (/^ | $| {2}|\t/.test(line)) element.style.whiteSpace = "pre-wrap";
  return element;
}
