// Changes and verifies the selection of a `select` element.

import { isOptionDisplayed } from "../dom/visibility.js";
import { beginEdit } from "./edits.js";
import { createFieldFinder } from "./field_verification.js";
import { checkActionable, dispatchChangeEvents, focusAndGuard, resolveField } from "./fields.js";
import { matchOption } from "./option_matching.js";
import { isDropdownOption } from "./pointer.js";

/** @type {{ findField: () => HTMLSelectElement | null, values: string[] } | null} */
let pendingSelection = null;

/** @param {Element} element @param {string[]} values each a value or a label */
export function selectOptions(element, values) {
  const field = resolveField(element);
  if (!(field instanceof HTMLSelectElement)) return { problem: "not-select" };
  const problem = checkActionable(field);
  if (problem) return problem;
  if (!field.multiple && values.length !== 1) return { problem: "unfit", detail: "exactly one value" };
  const options = [...field.options];
  /** @type {HTMLOptionElement[]} */
  const selectedOptions = [];
  for (const value of values) {
    const match = matchOption(options, value);
    if ("problem" in match) return match;
    if (match.option.matches(":disabled")) return { problem: "option-disabled", detail: value };
    selectedOptions.push(match.option);
  }
  return applySelection(field, selectedOptions);
}

/** @param {HTMLSelectElement} field @param {HTMLOptionElement[]} selectedOptions */
function applySelection(field, selectedOptions) {
  const focusResult = focusAndGuard(field);
  if ("problem" in focusResult) return focusResult;
  pendingSelection = {
    findField: createFieldFinder(field),
    values: selectedOptions.map((option) => option.value),
  };
  for (const option of field.options) option.selected = selectedOptions.includes(option);
  dispatchChangeEvents(field);
  return focusResult;
}

/** @param {Element} element has the role `option` */
export const inspectNativeOption = (element) => ({
  isInDropdown: isDropdownOption(element),
  isOpen: element.matches("select:open *"),
});

/** Has the effect of a click on an option of a dropdown. @param {HTMLOptionElement} option */
export function selectNativeOption(option) {
  const field = option.closest("select");
  if (!field || !isOptionDisplayed(option)) return { problem: "hidden" };
  const problem = checkActionable(field) ?? (option.matches(":disabled") && { problem: "disabled" });
  if (problem) return problem;
  beginEdit(field, option.value);
  return applySelection(field, field.multiple ? [...field.selectedOptions, option] : [option]);
}

/** A missing option is not a failure: a tag picker removes an option once it is selected. */
export function verifySelection() {
  const options = [...(pendingSelection?.findField()?.options ?? [])];
  const isRejected = (/** @type {string} */ value) => {
    const exactMatches = options.filter((option) => option.value === value);
    return exactMatches.length && !exactMatches.some((option) => option.selected);
  };
  return pendingSelection?.values.some(isRejected) ? { problem: "unchanged" } : {};
}
