// The banner that reports a policy that failed to load. It is on every section until the policy loads.

import { createElement, memoizeRender, renderText, renderTime, setChildren } from "./dom.js";

const banner = createElement("div.policy-failures", { role: "alert" });
document.getElementById("main")?.before(banner);

/** @param {any} failure */
const renderFailure = (failure) =>
  createElement(
    "article",
    {},
    createElement(
      "header.spread",
      {},
      createElement("h2", {}, "The policy failed to load"),
      createElement("small", {}, renderTime(failure.time)),
    ),
    createElement("pre", {}, renderText(failure.message)),
    createElement("p.dim", {}, "The last valid policy stays active until this is corrected."),
  );

/** Gateways that share a policy report the same failure, which is shown once. */
export const showPolicyFailures = memoizeRender((/** @type {any[]} */ policies) => {
  const failures = policies.map((policy) => policy.failure).filter(Boolean);
  const failureByMessage = new Map(failures.map((failure) => [failure.message, failure]));
  setChildren(banner, ...[...failureByMessage.values()].map(renderFailure));
});
