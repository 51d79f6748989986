// Defines the aliases that `property_aliases.py` substitutes for DOM properties. It runs before the other modules.

/** @param {string[]} names */
export function defineAliases(names) {
  const prototypes = [HTMLElement, Element, Node, EventTarget].map(({ prototype }) => prototype);
  for (const name of names) {
    const alias = `${name}$`;
    // Any other object, such as a plain one, forwards the alias to its own property.
    Object.defineProperty(Object.prototype, alias, {
      get() {
        return this[name];
      },
      set(value) {
        this[name] = value;
      },
      configurable: true,
    });
    for (const prototype of prototypes) {
      const descriptor = Object.getOwnPropertyDescriptor(prototype, name);
      if (descriptor) Object.defineProperty(prototype, alias, { ...descriptor, enumerable: false });
    }
  }
}
