"""Actions that enter text, press keys, and select text."""

import time
from typing import ClassVar, Literal, override

from pydantic import Field

from appliance.actions import playwright_errors
from appliance.actions.aria_slider import AriaSlider
from appliance.actions.base import Action
from appliance.actions.context import ActionContext, VerificationCall
from appliance.actions.editor_input import EditorInput
from appliance.actions.paste import Paste
from appliance.browser import keyboard_input
from appliance.core.errors import DeniedError, InputError
from appliance.core.text import quote_json
from appliance.runs import credentials
from appliance.snapshot.targets import Target
from appliance.vault.store import VaultEntry

MODIFIER_KEYS = ("Alt", "Control", "ControlOrMeta", "Meta", "Shift")
MAX_SELECTED_LENGTH = 10_000


class TextInput(Action):
    effect = "input"
    replaces_text: ClassVar[bool]

    target: Target | None = None
    text: str

    _secret: VaultEntry | None = None
    _input_text: str | None = None
    """`text`, or the placeholder or value of the secret that `text` references."""
    _is_password_field: bool = False

    @property
    def _replaces_value(self) -> bool:
        return self.replaces_text or (self._secret is not None and self._secret.mode != "totp")

    @override
    def get_approval_fields(self) -> list[tuple[str, str]]:
        return (
            [("text", "(a password)")]
            if self._is_password_field and not self._secret
            else super().get_approval_fields()
        )

    @override
    async def prepare(self, context: ActionContext) -> None:
        self._is_password_field = context.element.policy_element.type == "password"
        if not (secret := context.run.credentials.resolve_secret_reference(self.text)):
            return
        self._secret, context.credential = secret, credentials.to_policy_credential(secret)
        await context.call_on_element("inspectSecretField")
        if secret.mode != "stand-in" and context.element.policy_element.origin != secret.origin:
            raise DeniedError(
                f"the secret may be entered only on {secret.origin}, and the field has another origin.",
                rule="secret-elsewhere",
            )

    @override
    async def perform(self, context: ActionContext) -> None:
        if self._secret and not self._input_text:
            field = await context.call_on_element("inspectSecretField")
            self._input_text = await context.run.credentials.register_secret(
                self._secret, context.element.policy_element.origin, field["room"], field["charset"]
            )
        text = self._input_text = self._input_text or self.text
        if self._is_password_field and not self._secret:
            context.run.credentials.record_agent_password(
                (await context.call_on_element("inspectSecretField"))["names"], text
            )
        if self._secret and self._replaces_value:
            # Keyboard input is unsafe here: another frame could take the focus just before it is sent.
            await context.call_on_field("writeSecret", text, self._secret.mode == "stand-in")
            context.committed = True
        else:
            await self._enter_text(context, text)

    async def _enter_text(self, context: ActionContext, text: str) -> None:
        raise NotImplementedError

    @override
    def get_verification_call(self) -> VerificationCall:
        return ["verifyTextInput", self._input_text, self._replaces_value]


async def _press_slider_key(context: ActionContext, report: dict[str, str]) -> None:
    """The in-page script leaves the last step of a custom slider to a trusted key press."""
    if key := report.get("key"):
        await context.tab.page.keyboard.press(key)
        await context.confirm_input()


class Fill(TextInput):
    """replaces; text may be {{secret:NAME}}"""

    name = "fill"
    replaces_text = True

    target: Target

    _is_aria_slider: bool = False

    @override
    def get_verification_call(self) -> VerificationCall:
        return ["verifySliderValue"] if self._is_aria_slider else super().get_verification_call()

    @override
    async def _enter_text(self, context: ActionContext, text: str) -> None:
        if context.element.node.role == "slider":
            self._is_aria_slider = (await context.call_on_element("inspectSlider"))["isAriaSlider"]
            if self._is_aria_slider:
                await AriaSlider(context, text).set_value()
                return
        report = await context.call_on_field("startTextInput", text, True)
        context.committed = True
        if kind := report.get("editor"):
            await EditorInput(context, kind).replace_text(text, report.get("isLong", False))
        elif report.get("done"):
            await _press_slider_key(context, report)
        else:
            await keyboard_input.replace_selection(context.tab.frames.session, report.get("remainder", text))
            await context.confirm_input(is_last=True)


class Type(TextInput):
    """key by key, at the caret or end"""

    name = "type"
    replaces_text = False
    acts_on_focus = True

    @override
    async def _enter_text(self, context: ActionContext, text: str) -> None:
        if self._secret:
            await context.call_on_field("startTypingCode", text)
        else:
            report = await context.call_on_field("startTextInput", text, False, self.target is None)
            if report.get("done"):
                context.committed = True
                await _press_slider_key(context, report)
                return
            if kind := report.get("editor"):
                await EditorInput(context, kind).prepare_typing()
        # No batch is sent after a dialog opens or the action times out.
        batches, frames = list(keyboard_input.split_into_batches(text)), context.tab.frames
        document = context.element.node.document
        for index, batch in enumerate(batches):
            if index and (not document.is_alive or frames.is_navigating(document) or frames.is_navigating()):
                raise context.make_target_error({"problem": "navigated"})
            context.committed = index == len(batches) - 1
            await keyboard_input.dispatch_keys(frames.session, batch)
            if index == 0:
                # After the first key the page may move the focus, as segmented one-time code inputs do.
                await context.confirm_input()
            context.last_progress_time = time.monotonic()


class SelectText(Action):
    name = "select_text"
    effect = "input"
    waits_for_frame = True

    target: Target
    text: str | None = Field(None, min_length=1, max_length=MAX_SELECTED_LENGTH)
    """The default is the text of a `{text}` target, or else all of the target's text."""
    nth: int | None = Field(None, ge=1)
    caret: Literal["start", "end"] | None = None

    @override
    async def perform(self, context: ActionContext) -> None:
        request = {"text": self.text or self.target.text, "nth": self.nth, "caret": self.caret}
        report = await context.call_on_field("selectText", request)
        if kind := report.get("editor"):
            await EditorInput(context, kind).select_text(request)
        context.committed = True

    @override
    def get_verification_call(self) -> VerificationCall:
        return ["verifyTextSelection"]


class Press(Action):
    """e.g. Enter, Control+a"""

    name = "press"
    effect = "input"
    acts_on_focus = True

    key: str = Field(min_length=1, max_length=64)
    target: Target | None = None

    _is_guarded: bool = False
    _paste: Paste | None = None

    @override
    def get_approval_fields(self) -> list[tuple[str, str]]:
        return super().get_approval_fields() + (self._paste.get_approval_fields() if self._paste else [])

    @override
    async def prepare(self, context: ActionContext) -> None:
        self._paste = self._paste or Paste.from_shortcut(context, self.key)
        context.paste = self._paste.policy_input if self._paste else None

    @override
    def get_verification_call(self) -> VerificationCall:
        if self._paste:
            return ["verifyPaste"]
        return ["verifyKeyPress"] if self._is_guarded else None

    @override
    async def perform(self, context: ActionContext) -> None:
        self._is_guarded = bool(context.run.credentials.get_typed_secrets())
        if self.target:
            await context.call_on_field("focusElement")
        if self._paste:
            await self._paste.send_to_document(context)
        context.committed = True
        try:
            with playwright_errors.translate_errors():
                await context.tab.page.keyboard.press(self.key)
        except playwright_errors.UnknownKeyError as error:
            # Playwright does not release the keys that precede the unknown key.
            for key in set(self.key.split("+")).intersection(MODIFIER_KEYS):
                await context.tab.page.keyboard.up(key)
            raise InputError(
                f"{quote_json(self.key)} is not a key name.",
                "Use a name such as Enter, ArrowDown or Control+a.",
            ) from error
        if self.target:
            await context.confirm_input()
