// Observes a drag of files over this document, and whether the page takes them.

const DROP_TIMEOUT_MS = 1000;

let listenerController = new AbortController();
let hasDragOver = false;
let wereFilesAccessed = false;
/** @type {PromiseWithResolvers<void>} */
let dragEnd = Promise.withResolvers();

/**
 * Keeps Chromium from opening the files. Editors ignore a drop that is already cancelled, so this comes last.
 * @param {Event} event
 */
function cancelAfterHandlers(event) {
  for (const target of event.composedPath()) {
    const cancelIfLast = () => (event.cancelBubble || target === window) && event.preventDefault();
    target.addEventListener("drop", cancelIfLast, { signal: listenerController.signal });
  }
}

export function watchFileDrop() {
  listenerController.abort();
  listenerController = new AbortController();
  [hasDragOver, wereFilesAccessed, dragEnd] = [false, false, Promise.withResolvers()];
  /** @type {(target: EventTarget, type: string, listener: (event: Event) => unknown) => void} */
  const listen = (target, type, listener) =>
    target.addEventListener(type, listener, { capture: true, signal: listenerController.signal });
  listen(window, "dragover", (event) => (hasDragOver ||= event.isTrusted));
  listen(window, "drop", (event) => {
    cancelAfterHandlers(event);
    setTimeout(dragEnd.resolve);
  });
  listen(performance, "fumehood:files-accessed", () => (wereFilesAccessed = true));
}

/** Whether the drag has moved over this document, and not over a frame in it, since the last call. */
export function takeDragOver() {
  const result = hasDragOver;
  hasDragOver = false;
  return result;
}

/** Returns whether the page has accessed the dropped files, which it can do only during the event. */
export async function finishFileDrop() {
  setTimeout(dragEnd.resolve, DROP_TIMEOUT_MS);
  await dragEnd.promise;
  listenerController.abort();
  return wereFilesAccessed;
}
