// The runs section: each open run's live view and timeline.

import { callApi, sleep, tryCallApi } from "./api.js";
import { renderEmptyList } from "./completeness.js";
import { createConfirmButton } from "./confirmation.js";
import { createElement, memoizeRender, renderText, renderTime, renderUrl, setChildren } from "./dom.js";
import { renderGrants } from "./grants.js";
import { createLiveView } from "./live_view.js";
import { createTakeoverButtons } from "./takeover.js";

const TIMELINE_INTERVAL_MS = 700;

/** @type {import("./main.js").Section} */
export function mountRuns(root, signal) {
  const list = createElement("ol.queue", { ariaLabel: "Runs" });
  const detail = createElement("section.detail");
  const layout = createElement("div.split", {}, list, detail);
  /** Once it is set, only the operator changes it: a click must never reach a run that replaced another. */
  let requestedId = location.hash.split("/")[1];
  /** @type {{ id: string, update: (run: any, operator: string) => void, stop: AbortController } | null} */
  let selectedRun = null;
  const renderList = memoizeRender((/** @type {any[]} */ [openRuns, id]) =>
    setChildren(list, ...openRuns.map((/** @type {any} */ run) => renderRunItem(run, run.id === id))),
  );

  return (overview) => {
    const { runs: openRuns, operator } = overview;
    const isRequested = (/** @type {any} */ run) =>
      run.id === requestedId || (run.isLogin && run.runId === requestedId);
    const run = requestedId ? openRuns.find(isRequested) : openRuns[0];
    requestedId = run?.id ?? requestedId;
    if (run?.id !== selectedRun?.id) {
      selectedRun?.stop.abort();
      const controller = new AbortController();
      selectedRun = run
        ? {
            id: run.id,
            stop: controller,
            update: mountRunDetail(detail, run.id, AbortSignal.any([signal, controller.signal])),
          }
        : null;
    }
    const renderPlaceholder = () =>
      requestedId
        ? renderEmptyList(
            overview,
            "more open runs",
            "That run is not open",
            "It has ended, or is just starting.",
          )
        : renderEmptyList(
            overview,
            "open runs",
            "No open runs",
            "A run appears here when an agent opens the browser.",
          );
    if (!openRuns.length) return setChildren(root, renderPlaceholder());
    if (!layout.isConnected) setChildren(root, layout);
    renderList([openRuns, run?.id]);
    selectedRun ? selectedRun.update(run, operator) : setChildren(detail, renderPlaceholder());
  };
}

/** @param {any} run @param {boolean} isSelected */
function renderRunItem(run, isSelected) {
  const state = run.takenBy
    ? ` · controlled by ${run.takenBy}`
    : run.waiting
      ? ` · ${run.waiting} pending`
      : "";
  const link = createElement(
    "a",
    { href: `#runs/${run.id}`, ariaCurrent: isSelected ? "true" : null },
    renderUrl(run.pages.at(-1)?.url.split("?")[0] ?? "no page"),
    createElement("small", {}, renderText(`${run.token} · ${run.runId}${state}`)),
  );
  return createElement("li", {}, link);
}

/** @param {HTMLElement} detail @param {string} id @param {AbortSignal} signal */
function mountRunDetail(detail, id, signal) {
  const header = createElement("header.spread");
  const timelineList = createElement("ol.timeline", { ariaLabel: "Timeline" });
  const grantList = createElement("ol", { ariaLabel: "Grants" });
  const renderGrantList = memoizeRender((/** @type {any[]} */ grants) =>
    setChildren(grantList, ...renderGrants(grants)),
  );
  const liveView = createLiveView(id, signal);
  setChildren(
    detail,
    header,
    grantList,
    createElement(
      "div.columns.wide",
      {},
      liveView.element,
      createElement("div", {}, createElement("h3", {}, "Timeline, newest first"), timelineList),
    ),
  );
  const renderTimeline = memoizeRender((/** @type {any[]} */ timeline) =>
    setChildren(timelineList, ...timeline.toReversed().map(renderTimelineEntry)),
  );
  (async () => {
    for (; !signal.aborted; await sleep(TIMELINE_INTERVAL_MS)) {
      if (!document.hidden)
        await callApi("GET", `runs/${id}`).then(
          (run) => renderTimeline(run.timeline),
          () => {},
        );
    }
  })();
  const renderHeader = memoizeRender((/** @type {any[]} */ [run, hasControl]) => {
    const title = run.isLogin ? "Sign in, then save the login" : `${run.token} · ${run.runId}`;
    const state = hasControl
      ? "You control this run. No agent can read it."
      : run.takenBy
        ? `${run.takenBy} controls this run.`
        : "The agent controls this run.";
    setChildren(
      header,
      createElement("div", {}, createElement("p.dim", {}, state), createElement("h2", {}, renderText(title))),
      createElement(
        "div.buttons",
        {},
        createConfirmButton(
          "Stop",
          `Stop the run ${run.runId} of ${run.token}?`,
          "Its pages close at once, and unsaved work in them is lost.",
          () => tryCallApi("DELETE", `runs/${id}`),
        ),
        ...createTakeoverButtons(run, hasControl, liveView.waitForInput),
      ),
    );
  });
  return (/** @type {any} */ run, /** @type {string} */ operator) => {
    renderHeader([{ ...run, pages: null, waiting: null, grants: null }, run.takenBy === operator]);
    renderGrantList(run.grants);
    liveView.update(run.pages, run.takenBy === operator);
  };
}

/** @param {any} entry */
function renderTimelineEntry(entry) {
  const hasFailed = Boolean(entry.code);
  const outcome = createElement(
    "small",
    {},
    renderText(entry.outcome),
    entry.rule && " ",
    entry.rule && createElement("code", {}, renderText(entry.rule)),
    entry.count > 1 && ` × ${entry.count}`,
  );
  return createElement(
    `li.${hasFailed ? "failed" : entry.kind}`,
    {},
    renderTime(entry.time),
    createElement(
      "div",
      {},
      /^\S+ \w+:\/\//.test(entry.what) ? renderUrl(entry.what) : renderText(entry.what),
      outcome,
    ),
  );
}
