// Draws the dropdown, or the date, time or color picker, that is open in a page during a takeover.

import { createElement, renderText, setChildren } from "./dom.js";

const DAY_MS = 86_400_000;
const CALENDAR_DAY_COUNT = 42;
const TYPEAHEAD_TIMEOUT_MS = 1000;

/** @typedef {(value: string) => void} PickHandler */

/**
 * @param {any} description the `picker` of a run's view
 * @param {{ onPick: PickHandler, onCancel: () => void }} handlers
 */
export function createPicker(description, { onPick, onCancel }) {
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Escape") onCancel();
  };
  return createElement(
    "div.picker",
    { role: "dialog", ariaLabel: "The page's picker", onkeydown },
    description.type === "select"
      ? createOptionList(description.options, onPick)
      : createValueForm(description, onPick),
  );
}

/** @param {any[]} options @param {PickHandler} onPick */
function createOptionList(options, onPick) {
  const list = createElement("div.options", { role: "listbox", ariaLabel: "Options" });
  /** @type {HTMLButtonElement[]} */
  const buttons = [];
  for (const [position, { index, label, group, disabled, selected }] of options.entries()) {
    if (group && group !== options[position - 1]?.group)
      list.append(createElement("small", {}, renderText(group)));
    const button = createElement(
      "button",
      { type: "button", role: "option", disabled, ariaSelected: selected, onclick: () => onPick(`${index}`) },
      renderText(label.replaceAll("\u00a0", " ")),
    );
    list.append(button);
    if (!disabled) buttons.push(button);
  }
  (buttons.find((button) => button.ariaSelected === "true") ?? buttons[0])?.classList.add("initial-focus");
  let [prefix, lastKeyTime] = ["", 0];
  list.onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const current = buttons.indexOf(/** @type {HTMLButtonElement} */ (event.target));
    let next = { ArrowUp: current - 1, ArrowDown: current + 1, Home: 0, End: buttons.length - 1 }[event.key];
    if (event.key.length === 1) {
      prefix = (event.timeStamp - lastKeyTime < TYPEAHEAD_TIMEOUT_MS ? prefix : "") + event.key.toLowerCase();
      lastKeyTime = event.timeStamp;
      if (prefix !== " ")
        next = buttons.findIndex((button) => button.textContent.toLowerCase().startsWith(prefix));
    }
    if (next === undefined) return;
    event.preventDefault();
    buttons[next]?.focus();
  };
  return list;
}

/** @param {any} description @param {PickHandler} onPick */
function createValueForm({ type, min, max, step, defaultValue, value }, onPick) {
  const input = createElement("input.initial-focus", {
    ariaLabel: "Value",
    type,
    min,
    max,
    step,
    defaultValue,
    value,
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    onPick(input.value);
  };
  return createElement(
    "form",
    { onsubmit },
    type.startsWith("date") && createCalendar(input, onPick),
    createElement("div.buttons", {}, input, createElement("button.primary", {}, "Set")),
  );
}

/**
 * A day completes a `date`. For a `datetime-local` it only changes `input`, where the time is entered.
 * @param {HTMLInputElement} input @param {PickHandler} onPick
 */
function createCalendar(input, onPick) {
  const calendar = createElement("div.calendar");
  const hasTime = input.type !== "date";
  const probe = createElement("input", {
    type: "date",
    min: input.min.slice(0, 10),
    max: input.max.slice(0, 10),
  });
  if (!hasTime) Object.assign(probe, { step: input.step, defaultValue: input.defaultValue });
  const formatDate = (/** @type {Date} */ date, /** @type {Intl.DateTimeFormatOptions} */ options) =>
    date.toLocaleDateString([], { ...options, timeZone: "UTC" });

  const createDayButton = (/** @type {Date} */ date, /** @type {boolean} */ isInMonth) => {
    probe.valueAsDate = date;
    const day = probe.value;
    const onclick = () => {
      if (!hasTime) return onPick(day);
      input.value = `${day}T${input.value.split("T")[1] ?? "00:00"}`;
      renderMonth(date);
      input.focus();
    };
    return createElement(
      isInMonth ? "button" : "button.dim",
      {
        type: "button",
        ariaLabel: formatDate(date, { dateStyle: "long" }),
        ariaCurrent: input.value.startsWith(day) ? "date" : null,
        disabled: !probe.validity.valid,
        onclick,
      },
      `${date.getUTCDate()}`,
    );
  };

  const renderMonth = (/** @type {Date} */ date) => {
    const getFirstDay = (monthOffset = 0) =>
      new Date(new Date(date).setUTCMonth(date.getUTCMonth() + monthOffset, 1));
    const startTime = getFirstDay().getTime() - getFirstDay().getUTCDay() * DAY_MS;
    const days = Array.from(
      { length: CALENDAR_DAY_COUNT },
      (_, index) => new Date(startTime + index * DAY_MS),
    );
    const [previous, next] = [-1, 1].map((offset) => {
      const onclick = () => {
        renderMonth(getFirstDay(offset));
        calendar.children[offset + 1].focus();
      };
      const [ariaLabel, arrow] = offset < 0 ? ["Previous month", "‹"] : ["Next month", "›"];
      return createElement("button", { type: "button", ariaLabel, onclick }, arrow);
    });
    setChildren(
      calendar,
      previous,
      createElement("b", {}, formatDate(date, { month: "long", year: "numeric" })),
      next,
      ...days.slice(0, 7).map((day) => createElement("small", {}, formatDate(day, { weekday: "narrow" }))),
      ...days.map((day) => createDayButton(day, day.getUTCMonth() === date.getUTCMonth())),
    );
  };

  const renderSelectedMonth = () => {
    probe.value = input.value.split("T")[0] || new Date().toISOString().slice(0, 10);
    if (probe.validity.rangeUnderflow) probe.value = probe.min;
    if (probe.validity.rangeOverflow) probe.value = probe.max;
    renderMonth(probe.valueAsDate ?? new Date());
  };
  input.oninput = renderSelectedMonth;
  renderSelectedMonth();
  return calendar;
}
