// The live view of a run's page. During a takeover, it forwards the operator's mouse and keyboard input.

import { callApi, sleep, tryCallApi } from "./api.js";
import { createElement, memoizeRender, renderText, renderUrl, setChildren } from "./dom.js";
import { createPicker } from "./picker.js";

const VIEW_INTERVAL_MS = 400;
const TAKEOVER_INTERVAL_MS = 60;
// The API accepts 10,000 characters in a gesture, and 2 MiB in a request.
const TEXT_CHUNK = /.{1,10000}/gsu;
const MAX_GESTURES = 30;
const PICKER_OFFSET_PX = 14;
const MAX_PORTRAIT_HEIGHT_VH = 70;

/** @param {string} runId @param {AbortSignal} signal */
export function createLiveView(runId, signal) {
  const screenshot = createElement("img.screenshot", { alt: "Live view of the page", draggable: false });
  const pageBar = createElement("div.pages");
  const dialog = createElement("div");
  // Text is read from an input element, so that dead keys, input methods and pasting work.
  const keyboardInput = createElement("input.keyboard-input", {
    ariaLabel: "Type into the page. Press Escape to exit",
    autocomplete: "off",
    spellcheck: false,
    hidden: true,
  });
  const pickerLayer = createElement("div.picker-layer");
  const viewport = createElement("div.viewport", {}, screenshot, keyboardInput, pickerLayer);
  const element = createElement("div.live", {}, pageBar, dialog, viewport);
  /** Describes the displayed screenshot, which is the one that the operator aims at. */
  let view = { width: 1280, height: 720, pageId: "", dialog: null, picker: null };
  /** The last click, as fractions of the screenshot's size. */
  let clickPoint = { x: 0, y: 0 };
  /** @type {any[]} */
  let pages = [];
  let hasControl = false;
  const gestureQueue = createGestureQueue(runId);
  const sendGesture = (/** @type {any} */ gesture) =>
    hasControl && gestureQueue.add({ ...gesture, pageId: view.pageId || null });
  const sendText = (/** @type {string} */ type, /** @type {string} */ text) => {
    for (const chunk of text.toWellFormed().match(TEXT_CHUNK) ?? []) sendGesture({ type, text: chunk });
  };
  const focusPage = () => keyboardInput.focus({ preventScroll: true });

  const renderPicker = memoizeRender((/** @type {any} */ description) => {
    if (pickerLayer.contains(document.activeElement)) focusPage();
    setChildren(pickerLayer);
    if (!description) return;
    // Only the first response counts: a second Escape would reach the page.
    const respond = (/** @type {any} */ gesture) => {
      if (picker.inert) return;
      focusPage();
      picker.inert = true;
      sendGesture(gesture);
      // The page may have opened an identical picker before the next view is captured.
      gestureQueue.waitUntilEmpty().then(() => setTimeout(() => (picker.inert = false), VIEW_INTERVAL_MS));
    };
    const picker = createPicker(description, {
      onPick: (text) => respond({ type: "pick", text }),
      onCancel: () => respond({ type: "key", text: "Escape" }),
    });
    setChildren(pickerLayer, picker);
    const { clientWidth, clientHeight } = screenshot;
    const left = Math.min(
      clickPoint.x * clientWidth - picker.offsetWidth / 2,
      clientWidth - picker.offsetWidth,
    );
    // Always below the pointer, so that a double-click chooses nothing.
    const top = clickPoint.y * clientHeight + PICKER_OFFSET_PX;
    picker.style.translate = `${Math.round(Math.max(left, 0))}px ${Math.round(top)}px`;
    picker.querySelector(".initial-focus")?.focus();
  });

  const render = memoizeRender(() => {
    const buttons = pages.map((page) =>
      createElement(
        "button",
        {
          type: "button",
          disabled: !hasControl,
          ariaCurrent: page.pageId === view.pageId ? "true" : null,
          onclick: () => sendGesture({ type: "page", text: page.pageId }),
        },
        renderUrl(page.url),
      ),
    );
    setChildren(
      pageBar,
      hasControl &&
        createElement(
          "button.back",
          { type: "button", ariaLabel: "Back", onclick: () => sendGesture({ type: "back" }) },
          "←",
        ),
      ...buttons,
    );
    element.classList.toggle("controlled", hasControl);
    keyboardInput.hidden = !hasControl;
  });

  // Separate from `render`, so that a change to the pages keeps a half-typed response.
  const renderDialog = memoizeRender(() => {
    const promptInput = createElement("input", {
      ariaLabel: "Prompt response",
      hidden: !String(view.dialog).startsWith("prompt"),
    });
    const dialogButtons = ["dismiss", "accept"].map((type) =>
      createElement(
        "button",
        { type: "button", onclick: () => sendGesture({ type, text: promptInput.value }) },
        type === "accept" ? "Accept" : "Dismiss",
      ),
    );
    setChildren(
      dialog,
      view.dialog &&
        createElement(
          "div.buttons.dialog",
          {},
          createElement("span", {}, renderText(view.dialog)),
          ...(hasControl ? [promptInput, ...dialogButtons] : []),
        ),
    );
  });
  const rerender = () => {
    render([pages, view.pageId, hasControl]);
    renderDialog([view.dialog, hasControl]);
    renderPicker(hasControl ? view.picker : null);
  };

  /** @param {any} latestView */
  const showView = (latestView) => {
    const isSamePage = latestView.pageId === view.pageId;
    if (isSamePage && !latestView.screenshot) {
      view = { ...view, dialog: latestView.dialog, picker: latestView.dialog ? null : view.picker };
    } else {
      view = latestView;
      // Chromium's own picker is in the screenshot, but cannot be clicked, so the previous one stays.
      if (!latestView.screenshot) screenshot.removeAttribute("src");
      else if (!(isSamePage && hasControl && view.picker && screenshot.src))
        screenshot.src = `data:image/jpeg;base64,${latestView.screenshot}`;
    }
    const isPortrait = view.height > view.width;
    viewport.style.maxWidth = isPortrait ? `${(MAX_PORTRAIT_HEIGHT_VH * view.width) / view.height}vh` : "";
    rerender();
  };

  (async () => {
    for (; !signal.aborted; await sleep(hasControl ? TAKEOVER_INTERVAL_MS : VIEW_INTERVAL_MS)) {
      const latestView = !document.hidden && (await callApi("GET", `runs/${runId}/view`).catch(() => null));
      if (latestView) showView(latestView);
    }
  })();

  /** @param {string} type @returns {(event: MouseEvent) => void} */
  const createMouseHandler = (type) => (event) => {
    if (!hasControl || event.button || !screenshot.src) return;
    event.preventDefault();
    if (type === "down") {
      focusPage();
      clickPoint = { x: event.offsetX / screenshot.clientWidth, y: event.offsetY / screenshot.clientHeight };
    }
    const scale = view.width / screenshot.clientWidth;
    sendGesture({
      type,
      x: event.offsetX * scale,
      y: event.offsetY * scale,
      clicks: Math.min(event.detail || 1, 3),
    });
  };
  Object.assign(screenshot, {
    // The button may be released over a picker, or outside the view.
    onpointerdown: (/** @type {PointerEvent} */ event) => screenshot.setPointerCapture(event.pointerId),
    onmousedown: createMouseHandler("down"),
    onmouseup: createMouseHandler("up"),
    onmousemove: createMouseHandler("move"),
  });
  screenshot.onwheel = (/** @type {WheelEvent} */ event) => {
    if (hasControl) event.preventDefault();
    sendGesture({ type: "wheel", x: event.deltaX, y: event.deltaY });
  };
  keyboardInput.onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const isShortcut = (event.ctrlKey || event.metaKey) && !event.altKey && /^[az]$/.test(event.key);
    if (
      event.isComposing ||
      !(isShortcut || /^(Enter|Tab|Backspace|Delete|Escape|Home|End|Arrow.*|Page.*)$/.test(event.key))
    )
      return;
    event.preventDefault();
    sendGesture({
      type: "key",
      text: [isShortcut && "Control", event.shiftKey && "Shift", event.key].filter(Boolean).join("+"),
    });
    if (event.key === "Escape") keyboardInput.blur();
  };
  const handleTextInput = (/** @type {InputEvent} */ event) => {
    if (event.isComposing || !keyboardInput.value) return;
    sendText("text", keyboardInput.value);
    keyboardInput.value = "";
  };
  for (const type of ["input", "compositionend"]) keyboardInput.addEventListener(type, handleTextInput);
  // An input element would remove the line breaks.
  keyboardInput.onpaste = (/** @type {ClipboardEvent} */ event) => {
    event.preventDefault();
    sendText("paste", event.clipboardData?.getData("text/plain").replaceAll("\r\n", "\n") ?? "");
  };

  return {
    element,
    /** Resolves once the page has received all input so far. */
    waitForInput: gestureQueue.waitUntilEmpty,
    update(/** @type {any[]} */ openPages, /** @type {boolean} */ isControlled) {
      [pages, hasControl] = [openPages, isControlled];
      rerender();
    },
  };
}

/**
 * Sends gestures in order, batching those that are queued during a request. After an error it discards the
 * queue, so that Enter never submits a part of a text.
 * @param {string} runId
 */
function createGestureQueue(runId) {
  /** @type {any[]} */
  const queue = [];
  /** @type {Promise<void> | null} */
  let sending = null;
  const sendAll = async () => {
    while (queue.length) {
      const gestures = queue.splice(0, MAX_GESTURES);
      if (!(await tryCallApi("POST", `runs/${runId}/input`, { gestures }))) queue.length = 0;
    }
    sending = null;
  };
  return {
    add(/** @type {any} */ gesture) {
      if (gesture.type === "move" && queue.at(-1)?.type === "move") queue.pop();
      queue.push(gesture);
      sending ??= sendAll();
    },
    waitUntilEmpty: async () => await sending,
  };
}
