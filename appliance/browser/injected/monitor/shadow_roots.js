// Creates closed shadow roots as open, and reports them as closed to the page's scripts.

import { interceptProperty } from "./natives.js";

export function instrumentShadowRoots() {
  const closedRoots = new WeakSet();
  interceptProperty(Element.prototype, "attachShadow", (callNative, _, args) => {
    if (args[0]?.mode !== "closed") return callNative();
    args[0] = { ...args[0], mode: "open" };
    const root = callNative();
    closedRoots.add(root);
    return root;
  });
  interceptProperty(
    Element.prototype,
    "shadowRoot",
    (callNative) => (closedRoots.has(callNative()) ? null : callNative()),
    "get",
  );
  interceptProperty(
    ShadowRoot.prototype,
    "mode",
    (callNative, root) => (closedRoots.has(root) ? "closed" : callNative()),
    "get",
  );
}
