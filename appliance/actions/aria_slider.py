"""Sets an element with `role=slider` and no native input, with the keys that ARIA specifies for it."""

import math
import time

from appliance.actions.context import ActionContext

MAX_KEY_PRESSES = 1000
MIN_STEPS_FOR_PAGE_KEY = 20
ARROW_KEY_PAIRS = (("ArrowUp", "ArrowDown"), ("ArrowRight", "ArrowLeft"))
PAGE_KEY_PAIR = ("PageUp", "PageDown")

type KeyPair = tuple[str, str]
"""The key that increases the value, and the key that decreases it."""


class AriaSlider:
    """A slider does not declare its step, so each key's effect is read from `aria-valuenow`."""

    def __init__(self, context: ActionContext, text: str) -> None:
        self._context, self._text = context, text
        self._value = self._expected_value = 0.0
        self._press_count = 0

    async def set_value(self) -> None:
        """Raises unless the slider ends at the number in `text`."""
        report = await self._context.call_on_field("startSliderInput", self._text)
        self._value, self._expected_value = report["value"], report["expectedValue"]
        for arrow_keys in ARROW_KEY_PAIRS:
            if step := await self._press_key(arrow_keys):
                if abs(self._get_distance()) >= MIN_STEPS_FOR_PAGE_KEY * abs(step):
                    await self._approach_value(PAGE_KEY_PAIR)
                await self._approach_value(arrow_keys)
                break
        self._context.committed = True
        if self._get_distance():
            problem = "unchanged" if self._value == report["value"] else "altered"
            raise self._context.make_target_error({"problem": problem, "value": f"{self._value:.15g}"})

    def _get_distance(self) -> float:
        is_reached = math.isclose(self._value, self._expected_value, rel_tol=1e-12, abs_tol=1e-12)
        return 0 if is_reached else self._expected_value - self._value

    async def _approach_value(self, keys: KeyPair) -> None:
        """Stops at the expected value or past it, and when a key has no effect or the opposite one."""
        while (change := await self._press_key(keys)) and change * self._get_distance() > 0:
            self._context.last_progress_time = time.monotonic()

    async def _press_key(self, keys: KeyPair) -> float:
        """Presses the key towards the expected value, unless it is reached. Returns the value's change."""
        context, distance = self._context, self._get_distance()
        if not distance or self._press_count == MAX_KEY_PRESSES:
            return 0
        await context.tab.page.keyboard.press(keys[distance < 0])
        if not self._press_count:
            await context.confirm_input()
        self._press_count += 1
        previous_value = self._value
        # The slider's row may show the value, which changes the signature.
        report = await context.call_on_element("waitForSliderChange", previous_value, check_signature=False)
        self._value = float(report["value"])
        return self._value - previous_value
