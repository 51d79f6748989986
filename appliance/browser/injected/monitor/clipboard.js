// Connects the page's clipboard API to the run's clipboard, and never calls the native methods. The isolated
// script decides each read and write, so a page gains nothing by forging these events.

import { addCaptureListener, dispatchNativeEvent, eventBus, interceptProperty } from "./natives.js";
import { trackPromise } from "./tasks.js";
import { beginWork } from "./work_tracker.js";

/** @typedef {import("../clipboard/reports.js").ClipboardContent} ClipboardContent */

const NativeCustomEvent = CustomEvent;
const { parse, stringify } = JSON;
/** The formats that `read` exposes. Other formats exist only in a clipboard event. */
const ASYNC_FORMAT = /^(text\/plain$|text\/html$|image\/|web )/;
/** By `code`. The gateway sends a paste shortcut with key code 0. @type {Record<string, number>} */
const PASTE_KEY_CODES = { KeyV: 86, Insert: 45 };

/** Returns whether the isolated script accepted the request. @param {string} name @param {unknown} [detail] */
const sendRequest = (name, detail) =>
  !dispatchNativeEvent(
    eventBus,
    new NativeCustomEvent(`fumehood:clipboard-${name}`, { detail, cancelable: true }),
  );

/** The isolated script's response to the `read` request in progress. @type {string} */
let readResponse = "";

/** @returns {ClipboardContent} */
function readContent() {
  if (!sendRequest("read")) throw new DOMException("Read permission denied.", "NotAllowedError");
  const content = parse(readResponse);
  readResponse = "";
  return content;
}

/** @param {ClipboardContent} content */
function writeContent(content) {
  if (!sendRequest("write", stringify(content)))
    throw new DOMException("Write permission denied.", "NotAllowedError");
}

/** @type {Record<string, (argument: any) => Promise<unknown>>} */
const CLIPBOARD_METHODS = {
  readText: async () => readContent().texts["text/plain"] ?? "",
  writeText: async (text) => writeContent({ texts: { "text/plain": `${text}` }, files: {} }),
  async read() {
    const { texts, files } = readContent();
    const blobs = [
      ...Object.entries(texts),
      ...Object.entries(files).map(([type, base64]) => [type, Uint8Array.fromBase64(base64)]),
    ]
      .filter(([type]) => ASYNC_FORMAT.test(`${type}`))
      .map(([type, data]) => [type, new Blob([data], { type: `${type}`.replace(/^web /, "") })]);
    return blobs.length ? [new ClipboardItem(Object.fromEntries(blobs))] : [];
  },
  async write(/** @type {ClipboardItem[]} */ [item]) {
    /** @type {ClipboardContent} */
    const content = { texts: {}, files: {} };
    for (const type of item?.types ?? []) {
      const blob = await item.getType(type);
      if (/^(web )?text\//.test(type)) content.texts[type] = await blob.text();
      else content.files[type] = new Uint8Array(await blob.arrayBuffer()).toBase64();
    }
    writeContent(content);
  },
};

/** Chromium defines these interfaces only in a secure context. */
function defineClipboardInterfaces() {
  class Clipboard extends EventTarget {}
  Object.assign(Clipboard.prototype, CLIPBOARD_METHODS);
  class ClipboardItem {
    #values;
    /** @param {Record<string, string | Blob | Promise<string | Blob>>} values */
    constructor(values) {
      this.#values = { ...values };
    }
    get types() {
      return Object.keys(this.#values);
    }
    /** @param {string} type */
    async getType(type) {
      if (!this.types.includes(type)) throw new DOMException("The type was not found.", "NotFoundError");
      return new Blob([await this.#values[type]], { type });
    }
    /** @param {string} type */
    static supports(type) {
      return ASYNC_FORMAT.test(type);
    }
  }
  for (const value of [Clipboard, ClipboardItem])
    Object.defineProperty(globalThis, value.name, { value, writable: true, configurable: true });
  const clipboard = new Clipboard();
  Object.defineProperty(Navigator.prototype, "clipboard", { get: () => clipboard, configurable: true });
}

/** `clipboardchange` would tell the page when any run copies, and Chromium has no flag to disable it. */
function suppressChangeEvents() {
  const stopEvent = Function.prototype.call.bind(Event.prototype.stopImmediatePropagation);
  /** @type {import("./natives.js").Interceptor} */
  const addFirstListener = (callNative) => {
    addCaptureListener(callNative(), "clipboardchange", stopEvent);
    return callNative();
  };
  interceptProperty(Navigator.prototype, "clipboard", addFirstListener, "get");
}

export function instrumentClipboard() {
  if (globalThis.Clipboard) suppressChangeEvents();
  else defineClipboardInterfaces();
  for (const [name, method] of Object.entries(CLIPBOARD_METHODS))
    interceptProperty(Clipboard.prototype, name, (_, __, [argument]) =>
      trackPromise(method(argument), beginWork("task")),
    );
  addCaptureListener(eventBus, "fumehood:clipboard-content", (event) => {
    readResponse = /** @type {CustomEvent} */ (event).detail;
  });
  /** @param {string} name @returns {import("./natives.js").Interceptor} */
  const notifyAfterCall = (name) => (callNative) => {
    const result = callNative();
    sendRequest(name);
    return result;
  };
  interceptProperty(DataTransfer.prototype, "setData", notifyAfterCall("data-set"));
  interceptProperty(ClipboardEvent.prototype, "clipboardData", notifyAfterCall("data-accessed"), "get");
  /** @type {import("./natives.js").Interceptor} */
  const restoreKeyCode = (callNative, event) =>
    callNative() || (event.isTrusted && event.type === "keydown" && PASTE_KEY_CODES[event.code]) || 0;
  interceptProperty(KeyboardEvent.prototype, "keyCode", restoreKeyCode, "get");
  interceptProperty(UIEvent.prototype, "which", restoreKeyCode, "get");
  /** @type {import("./natives.js").Interceptor} */
  const restoreInputType = (callNative, event) =>
    event.isTrusted && sendRequest("is-inserting") ? "insertFromPaste" : callNative();
  interceptProperty(InputEvent.prototype, "inputType", restoreInputType, "get");
  // Some Copy buttons query this permission first.
  interceptProperty(Permissions.prototype, "query", (callNative, _, [descriptor]) =>
    descriptor?.name === "clipboard-write"
      ? callNative().then((/** @type {object} */ status) =>
          Object.defineProperty(status, "state", { value: "granted" }),
        )
      : callNative(),
  );
}
