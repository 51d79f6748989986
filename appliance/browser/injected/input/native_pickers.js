// Reads and sets the field whose dropdown or date, time or color picker is open.

import { listRoots } from "../dom/tree.js";
import { isOptionDisplayed } from "../dom/visibility.js";
import { dispatchChangeEvents } from "./fields.js";

/** @type {HTMLInputElement | HTMLSelectElement | undefined} The result of the last `describeOpenPicker`. */
let pickerField;

/** The picker of a customizable select is part of the page, so mouse events reach it. @param {Element} field */
const hasNativePicker = (field) =>
  field instanceof HTMLInputElement ||
  getComputedStyle(field, "::picker(select)").appearance !== "base-select";

export function describeOpenPicker() {
  const openFields = listRoots().flatMap((root) => [...root.querySelectorAll("select:open, input:open")]);
  const field = /** @type {typeof pickerField} */ (openFields.find(hasNativePicker));
  if (!field) return null;
  pickerField = field;
  if (field instanceof HTMLInputElement) {
    const { type, value, defaultValue, min, max, step } = field;
    return { type, value, defaultValue, min, max, step };
  }
  const options = [...field.options].filter(isOptionDisplayed).map((option) => ({
    index: option.index,
    label: option.label,
    group: option.closest("optgroup")?.label ?? "",
    disabled: option.matches(":disabled"),
    selected: option.selected,
  }));
  return { type: "select", options };
}

/** Returns false if the field does not accept `value`. @param {string} value for a select, an option's index */
export function setPickerValue(value) {
  const field = pickerField;
  if (!field?.isConnected) return false;
  if (field instanceof HTMLSelectElement) {
    const option = [...field.options].find(({ index }) => String(index) === value);
    if (!option || option.matches(":disabled") || !isOptionDisplayed(option)) return false;
    if (option.selected && !field.multiple) return true;
    option.selected = !option.selected;
  } else {
    const previousValue = field.value;
    field.value = value;
    const { rangeOverflow, rangeUnderflow, stepMismatch } = field.validity;
    if ((value && !field.value) || rangeOverflow || rangeUnderflow || stepMismatch) {
      field.value = previousValue;
      return false;
    }
    if (field.value === previousValue) return true;
  }
  dispatchChangeEvents(field);
  return true;
}
