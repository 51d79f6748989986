"""Captures the login of a run that an operator has taken over, and describes what saving it would replace."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from appliance.core import urls
from appliance.core.errors import FumehoodError, OperationTimeoutError, StateError
from appliance.runs import saved_login
from appliance.runs.run import Run
from appliance.runs.takeover import LoginTarget, Takeover
from appliance.vault import logins
from appliance.vault.store import Vault, VaultEntry

MAX_LISTED_NAMES = 10


@dataclass(frozen=True)
class CapturedLogin:
    target: LoginTarget
    state: logins.StorageState
    losses: list[str]
    """Sentences that describe the stored login of the same name. Empty if there is none."""

    def describe(self) -> dict[str, object]:
        hosts = sorted(logins.list_hosts(self.state))
        return {"name": self.target.name, "url": self.target.url, "hosts": hosts, "losses": self.losses}

    def require_no_loss(self) -> None:
        if self.losses:
            raise StateError(" ".join(self.losses), "To replace it, repeat the request with ?confirm=true.")


async def capture_login(run: Run, vault: Vault, name: str | None) -> CapturedLogin:
    """`name` is None in a preview before it is chosen. The run of `fumehood login` has its own name."""
    takeover = run.takeover.require_ready()
    if run.tabs.dialogs:
        raise StateError("a dialog is open.", "Accept or dismiss it first.")
    target = takeover.login_target or LoginTarget(name or "", f"{_get_displayed_origin(run)}/")
    if name is not None:
        vault.validate_new_entry("login", target.name)
    try:
        state: logins.StorageState = await saved_login.read_storage_state(run.session)
    except Exception as error:
        # Playwright's messages may quote the storage.
        error_type = OperationTimeoutError if isinstance(error, TimeoutError) else StateError
        raise error_type(
            f"the run's storage cannot be read ({type(error).__name__}).", "Try again."
        ) from None
    if not takeover.login_target:
        state = _filter_sign_in_state(run, vault, takeover, state)
    if not (state["cookies"] or state["origins"]):
        raise StateError("the site has stored nothing.", "Sign in first.")
    logins.encode_state(state)
    stored = _find_login(vault, target.name)
    return CapturedLogin(target, state, _describe_losses(vault, stored, target, state) if stored else [])


def _get_displayed_origin(run: Run) -> urls.Origin:
    if not (origin := run.tabs.get(None).origin):
        raise StateError("this page shows no site.", "Go to the site that you signed in to.")
    return origin


def _find_login(vault: Vault, name: str | None) -> VaultEntry | None:
    return next((entry for entry in vault.list_entries("login") if entry.name == name), None)


def _filter_sign_in_state(
    run: Run, vault: Vault, takeover: Takeover, state: logins.StorageState
) -> logins.StorageState:
    """Omits the sessions that the agent has on other sites, which would leak to the login's users."""
    site = _get_displayed_origin(run)
    origins = {site} | {
        origin
        for origin, is_top_level in takeover.is_top_level_by_origin.items()
        if is_top_level or origin.domain == site.domain
    }
    initial_login = _find_login(vault, run.login_name)
    saved_state = (
        json.loads(vault.decrypt(initial_login)) if initial_login and initial_login.origin == site else None
    )
    return logins.filter_state(state, origins, saved_state)


def _describe_losses(
    vault: Vault, stored: VaultEntry, target: LoginTarget, state: logins.StorageState
) -> list[str]:
    losses = [
        f"Saving replaces the login {stored.name} for {stored.origin},"
        f" last updated {datetime.fromtimestamp(stored.updated_at, UTC):%Y-%m-%d %H:%M} UTC."
        " It cannot be restored."
    ]
    if (site := urls.parse_origin(target.url)) != stored.origin:
        losses.append(f"The tokens that are granted it will be signed in to {site} instead.")
    try:
        stored_items = logins.index_items(json.loads(vault.decrypt(stored)))
    except FumehoodError:
        return losses
    new_items = logins.index_items(state)
    missing = [name for name in stored_items if name not in new_items]
    changed = [name for name, value in stored_items.items() if new_items.get(name, value) != value]
    for description, names in (("Lost, because this run lacks them", missing), ("Overwritten", changed)):
        if names:
            omitted_count = len(names) - MAX_LISTED_NAMES
            suffix = f", and {omitted_count} more" if omitted_count > 0 else ""
            losses.append(f"{description}: {', '.join(names[:MAX_LISTED_NAMES])}{suffix}.")
    return losses
