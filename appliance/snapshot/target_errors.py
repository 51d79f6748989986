"""Translates the problem codes of the in-page script into errors with a remediation."""

from typing import Any

from appliance.core.errors import ErrorCode, FumehoodError, TargetError
from appliance.core.text import quote_json, truncate_text

MAX_QUOTED_LENGTH = 200


class RetryableActionError(TargetError):
    """The action has had no effect, and may succeed if it is retried."""


class ConditionNotMetError(RetryableActionError):
    """The condition of a `wait` action is not yet true."""

    code = ErrorCode.TIMEOUT


# Each value is the reason, which follows the element's description, and the remediation.
_TRANSIENT_PROBLEMS = {
    "gone": ("was removed.", "Take a new snapshot."),
    "changed": ("keeps changing.", "Take a new snapshot."),
    "hidden": ("is not visible.", "Open its container first."),
    "disabled": ("is disabled.", "Complete the page's required steps first."),
    "covered": ("is covered by {by}.", "Dismiss that element first."),
    "missed": ("moved before the input reached it, so nothing was done.", "Try again."),
    "focus": ("does not take the focus.", "A dialog may be in front of it."),
    "no-focus": ("is not a field, and no field has the focus.", "Give a target, or click the field first."),
    "no-text": ("does not show that text.", "Check its text in a snapshot, or scroll to the line."),
    "no-option": ("has no option {detail}.", "It has: {options}."),
}
_PERMANENT_PROBLEMS = {
    "read-only": ("is read-only.", "Look for another way to change it."),
    "not-field": ("is not a text field.", "Target the field itself."),
    "not-secret": ("is not a field for a password or a one-time code, so it gets no secret.", ""),
    "partial-secret": (
        "did not get that input: it could edit, copy or move part of a secret.",
        'Use fill to replace the whole value, or fill with "" to clear it.',
    ),
    "is-select": ("is a list of options.", "Use the action select."),
    "option": ("is an option of a native dropdown.", "Use click, or select on the list."),
    "not-select": ("is not a combobox or a listbox.", "Click it, then click the option."),
    "same-name": ("has several options {detail}.", "Click the one that you mean, by its ref."),
    "no-listbox": ("was clicked, but showed no list with {detail}.", "Take a snapshot."),
    "not-selected": ("does not show {detail} as selected, though it was clicked.", "Check the page."),
    "not-deselected": ("still shows {detail} as selected.", "Check the page."),
    "not-graphic": ("is not a canvas, an image or an SVG, so it takes no position.", "Omit the position."),
    "outside": ("is {detail} px, and the position is outside it.", "Measure from its top left corner."),
    "not-checkable": ("is not a checkbox, a radio button or a switch.", "Use click."),
    "radio": ("is a radio button, which cannot be unchecked.", "Check another one."),
    "unfit": ("takes {detail}, so nothing was changed.", ""),
    "same-label": ("has several options {detail}: {options}.", "Select one by its value."),
    "option-disabled": ("has the option {detail} disabled.", "Select another."),
    "unchanged": ("is unchanged: the page rejected the input.", "Check the page for the reason."),
    "altered": ("did not keep the text as it was given.", "Check the format and the range that it takes."),
    "clipboard-empty": ("got nothing to paste: this run's clipboard is empty.", "Copy first, or use fill."),
    "not-pasted": ("did not take the paste.", "Paste into an editable field or cell."),
    "altered-line": ("did not keep the text as it was given, from line {detail} on.", ""),
    "lost-focus": ("lost the focus during the input.", "Check its text."),
    "terminal": ("is a terminal, whose text cannot be replaced or selected.", "Use type."),
    "editor-secret": ("shows a secret, which input could edit in part.", "Reload the page."),
    "secret-selection": ("has a secret, so its text cannot be selected.", "Use fill to replace a value."),
    "occurrences": ("has that text {detail}.", "Give nth, from 1, or a longer text."),
    "no-selection": ("did not take the selection.", "Try a double click, or Shift and the arrow keys."),
    "navigated": ("got only the start of the text, because the page navigated.", "Take a snapshot."),
    "slipped": ("moved while the button was down, so it was not clicked.", "Try again."),
    "displaced": ("was clicked once. Another control then replaced it, and was not clicked.", ""),
    "unseen": ("was not reached by the input.", "Check the page before you try again."),
    "not-dragged": ("did not follow the mouse, so nothing was dragged.", "Target its handle."),
    "not-dropped": ("was dragged, but the destination accepts no drop.", "Choose another destination."),
    "no-chooser": (
        "did not open a file chooser when it was clicked, and took no dropped file.",
        "Target the file input or the drop zone.",
    ),
    "one-directory": ("takes one directory.", "Give only the path of a directory."),
    "no-directory": ("takes no directory.", "Give the paths of its files."),
    "one-file": ("takes one file.", "Upload them one at a time."),
    "at-end": ("scrolls no further {detail}.", ""),
}


def make_target_error(subject: str, report: dict[str, Any], covering_element: str = "") -> FumehoodError:
    """`subject` and `covering_element` describe elements. `report` comes from the in-page script."""
    problem, detail = report["problem"], report.get("detail", "")
    options = ", ".join(
        quote_json(label) if label == value else f"{quote_json(label)} (value {quote_json(value)})"
        for label, value in report.get("options", [])
    )
    if "option" in problem or problem in (
        "same-label",
        "same-name",
        "no-listbox",
        "not-selected",
        "not-deselected",
    ):
        detail = quote_json(detail[:MAX_QUOTED_LENGTH])
    reason, remediation = (
        template.format(detail=detail, options=options, by=covering_element)
        for template in (_TRANSIENT_PROBLEMS | _PERMANENT_PROBLEMS)[problem]
    )
    if (value := report.get("value")) is not None:
        reason += f" Its value is {quote_json(truncate_text(value, MAX_QUOTED_LENGTH))}."
    error_type = RetryableActionError if problem in _TRANSIENT_PROBLEMS else TargetError
    return error_type(f"{subject} {reason}", remediation)
