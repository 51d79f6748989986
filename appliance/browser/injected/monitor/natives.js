// Native functions, captured before the page can replace them.

const { apply, construct } = Reflect;
const { addEventListener, dispatchEvent } = EventTarget.prototype;
const nativeNow = performance.now.bind(performance);

/**
 * The event target for messages between the worlds. Both share it, and `document.open()` keeps its listeners.
 */
export const eventBus = performance;
export const NativeEvent = Event;
export const getTime = () => nativeNow();

/** @type {(target: EventTarget, type: string, listener: (event: Event) => void) => void} */
export const addCaptureListener = (target, type, listener) =>
  apply(addEventListener, target, [type, listener, true]);

/** @type {(target: EventTarget, event: Event) => boolean} */
export const dispatchNativeEvent = (target, event) => apply(dispatchEvent, target, [event]);

/** @typedef {(call: () => any, self: any, args: any[]) => any} Interceptor */

/** @type {(native: Function, interceptor: Interceptor) => any} */
const createProxy = (native, interceptor) =>
  new Proxy(native, { apply: (_, self, args) => interceptor(() => apply(native, self, args), self, args) });

/**
 * Wraps a method, getter or setter of `owner` with `interceptor`.
 * @param {any} owner @param {string} name @param {Interceptor} interceptor @param {"value" | "get" | "set"} descriptorKey
 */
export function interceptProperty(owner, name, interceptor, descriptorKey = "value") {
  const descriptor = owner && Object.getOwnPropertyDescriptor(owner, name);
  if (!descriptor?.[descriptorKey]) return;
  Object.defineProperty(owner, name, {
    ...descriptor,
    [descriptorKey]: createProxy(descriptor[descriptorKey], interceptor),
  });
}

/**
 * Calls `onCreated` with each new instance of the global class `name`.
 * @param {string} name @param {(instance: any) => void} onCreated
 */
export function interceptConstructor(name, onCreated) {
  const globals = /** @type {any} */ (globalThis);
  if (!globals[name]) return;
  globals[name] = new Proxy(globals[name], {
    construct(native, args, newTarget) {
      const instance = construct(native, args, newTarget);
      onCreated(instance);
      return instance;
    },
  });
  globals[name].prototype.constructor = globals[name];
}
