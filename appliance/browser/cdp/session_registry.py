"""Records which page and browser context each CDP session belongs to, from the messages on the pipe."""

import json
from dataclasses import dataclass

from appliance.core.signals import Signal

_ATTACHED_PREFIX = b'{"method":"Target.attachedToTarget"'
_DETACHED_PREFIX = b'{"method":"Target.detachedFromTarget"'


@dataclass
class SessionInfo:
    context_id: str
    page_id: str
    """The page's target id, which is also the id of its top frame."""
    parent_session_id: bytes
    frame_session_id: bytes
    """Its own id, or for a worker, that of the page or frame that owns it."""
    utility_world_name: str = ""


class SessionRegistry:
    def __init__(self) -> None:
        self.worker_attached = Signal[bytes]()
        """Emitted with the session id."""
        self._by_id: dict[bytes, SessionInfo] = {}

    def get(self, session_id: bytes) -> SessionInfo | None:
        return self._by_id.get(session_id)

    def find_utility_world_name(self, page_id: str) -> str | None:
        for info in self._by_id.values():
            if info.page_id == page_id and info.utility_world_name:
                return info.utility_world_name
        return None

    def record_message(self, parent_session_id: bytes, message: bytes) -> None:
        """A frame's or a worker's session belongs to the page under whose session it was attached."""
        if message.startswith(_ATTACHED_PREFIX):
            event = json.loads(message)["params"]
            target, parent = event["targetInfo"], self._by_id.get(parent_session_id)
            page_id = parent.page_id if parent and target["type"] != "page" else target["targetId"]
            session_id, is_worker = event["sessionId"].encode(), target["type"] == "worker"
            frame_session_id = parent.frame_session_id if parent and is_worker else session_id
            self._by_id[session_id] = SessionInfo(
                target.get("browserContextId", ""), page_id, parent_session_id, frame_session_id
            )
            if is_worker:
                self.worker_attached.emit(session_id)
        elif message.startswith(_DETACHED_PREFIX):
            self._remove_subtree(json.loads(message)["params"]["sessionId"].encode())

    def _remove_subtree(self, session_id: bytes) -> None:
        """Chromium does not always report the detachment of child sessions."""
        self._by_id.pop(session_id, None)
        for child_id in [key for key, info in self._by_id.items() if info.parent_session_id == session_id]:
            self._remove_subtree(child_id)
