"""Applies a run's emulation to a new popup or out-of-process frame, before its first request or script.

Chromium pauses a new target until Playwright's session resumes it, and the gateway's own session attaches
later. So the commands are sent on Playwright's session, which then needs each later change too.
"""

from collections.abc import Callable
from typing import Any

from appliance.browser.cdp.session_registry import SessionInfo, SessionRegistry

type Commands = dict[str, dict[str, object]]
"""The parameters of each CDP method."""

IGNORED_COMMAND_ID = -9999
"""Playwright's driver discards a response with this id."""


class TargetPresets:
    def __init__(self, send_command: Callable[[dict[str, Any]], None], registry: SessionRegistry) -> None:
        self.builders: dict[str, Callable[[bool], Commands]] = {}
        """By browser context id. Each takes whether the target is a page."""
        self._send_command = send_command
        self._registry = registry
        self._session_ids: set[bytes] = set()

    def build_messages(self, session_id: bytes) -> list[dict[str, Any]]:
        """Returns the commands that must precede the resumption of the target of `session_id`."""
        info = self._registry.get(session_id)
        commands = self._build_commands(info) if info and info.frame_session_id == session_id else {}
        if commands:
            self._session_ids = {other for other in self._session_ids if self._registry.get(other)}
            self._session_ids.add(session_id)
        return [
            {"id": IGNORED_COMMAND_ID, "method": method, "params": fields, "sessionId": session_id.decode()}
            for method, fields in commands.items()
        ]

    def resend_commands(self, context_id: str) -> None:
        for session_id in list(self._session_ids):
            if (info := self._registry.get(session_id)) and info.context_id == context_id:
                for message in self.build_messages(session_id):
                    self._send_command(message)

    def _build_commands(self, info: SessionInfo) -> Commands:
        builder = self.builders.get(info.context_id)
        return builder(not info.parent_session_id) if builder else {}
