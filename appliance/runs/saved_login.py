"""The saved login that a run starts from, and that it updates when it closes."""

import asyncio
import json
import logging
import time
from dataclasses import replace

from playwright.async_api import StorageState

from appliance.browser.session import BrowserSession
from appliance.core.errors import FumehoodError
from appliance.vault import logins
from appliance.vault.store import Vault, VaultEntry

SAVE_TIMEOUT_SECONDS = 10
log = logging.getLogger(__name__)


async def read_storage_state(session: BrowserSession) -> StorageState:
    return await asyncio.wait_for(session.context.storage_state(indexed_db=True), SAVE_TIMEOUT_SECONDS)


class SavedLogin:
    def __init__(self, vault: Vault, entry: VaultEntry) -> None:
        self._vault = vault
        self._initial_state = vault.decrypt(entry)
        self.entry = replace(entry, updated_at=time.time())
        """Its time is that of the run's start, so a login that is stored later is not overwritten."""

    def get_storage_state(self) -> StorageState:
        state: StorageState = json.loads(self._initial_state)
        return state

    async def update_from(self, session: BrowserSession) -> None:
        """Stores the session's current cookies and storage. On any error the login stays as it was."""
        if session.browser.sandbox.ended.done():
            return
        try:
            state = await read_storage_state(session)
            renewed = logins.filter_state(state, {self.entry.origin}, self.get_storage_state())
            self._vault.renew(self.entry, logins.encode_state(renewed))
        except Exception as error:
            # Playwright's messages may quote the storage.
            cause = error if isinstance(error, FumehoodError) else type(error).__name__
            log.warning("the saved login %s was not updated: %s", self.entry.name, cause)
