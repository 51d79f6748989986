// Runs before the scripts of each document and worker, and drops console output before Chromium serializes
// it. A page can evade this, so `rate_limiter.py` also enforces limits.
(() => {
  const PERIOD_MS = 5000;
  const MAX_STRING_LENGTH = 1000;
  const MAX_ARGUMENT_COUNT = 20;
  const CHARACTERS_PER_WEIGHT = 250;
  const { apply } = Reflect;
  const getTime = performance.now.bind(performance);
  const nativeWarn = console.warn;

  /** Returns a function that charges an entry to a sliding window, and returns whether it fits. */
  function createQuota(entryKind, maxWeight) {
    const admitted = [];
    let totalWeight = 0;
    let noticeTime = -Infinity;
    return (weight) => {
      const now = getTime();
      while (admitted.length && now - admitted[0].time > PERIOD_MS) totalWeight -= admitted.shift().weight;
      if (totalWeight < maxWeight) {
        admitted.push({ time: now, weight });
        totalWeight += weight;
        return true;
      }
      if (now - noticeTime > PERIOD_MS) {
        noticeTime = now;
        nativeWarn(`Fumehood drops ${entryKind} for up to ${PERIOD_MS / 1000} s: the page logs too much`);
      }
      return false;
    };
  }

  // Errors have their own quota, so that verbose logging cannot hide one.
  const admitLine = createQuota("lines", 600);
  const admitError = createQuota("errors", 100);
  const admitUncaughtError = createQuota("uncaught errors", 500);
  const truncate = (value) => (typeof value === "string" ? value.slice(0, MAX_STRING_LENGTH) : value);
  const getWeight = (value) =>
    typeof value === "string" ? Math.floor(value.length / CHARACTERS_PER_WEIGHT) : Object(value) === value;

  for (const [name, method] of Object.entries(console)) {
    if (typeof method !== "function" || name === "createTask" || name === "context") continue;
    const admit = name === "error" || name === "assert" ? admitError : admitLine;
    console[name] = new Proxy(method, {
      apply(_, self, args) {
        if (name === "assert" && args[0]) return;
        const values = args.slice(0, MAX_ARGUMENT_COUNT).map(truncate);
        if (admit(values.reduce((sum, value) => sum + getWeight(value), 1))) apply(method, self, values);
      },
    });
  }

  // The default action of these events is to log. In a worker, that of `error` also notifies its owner.
  for (const type of globalThis.document ? ["error", "unhandledrejection"] : ["unhandledrejection"])
    addEventListener(type, (event) => void (admitUncaughtError(1) || event.preventDefault()));
})();
