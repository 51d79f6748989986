// Listens for input events before any of the page's scripts can, so that a page cannot hide one from the guard.
// It runs when a document is created, and again when the rest of the script is loaded.

export const EVENT_TYPES = {
  pointer: [
    "pointerdown",
    "mousedown",
    "pointerup",
    "mouseup",
    "click",
    "auxclick",
    "dblclick",
    "contextmenu",
  ],
  click: ["click"],
  hover: ["pointerover", "pointermove"],
  keys: ["keydown", "keypress", "beforeinput", "keyup"],
};

const RELAY_KEY = Symbol.for("relay");
const globals = /** @type {any} */ (globalThis);
/** @type {{ handler: ((event: Event) => void) | null, handleEvent: (event: Event) => void }} */
const relay = globals[RELAY_KEY] ?? { handler: null, handleEvent: (event) => relay.handler?.(event) };
globals[RELAY_KEY] = relay;

/** @param {typeof relay.handler} handler */
export function setInputHandler(handler) {
  relay.handler = handler;
  // `document.open()` removes listeners. Adding one that exists has no effect.
  for (const type of Object.values(EVENT_TYPES).flat()) addEventListener(type, relay, true);
}

setInputHandler(null);
