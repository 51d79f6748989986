"""Opens a state directory's vault in-process, which avoids the start-up time of a command."""

from contextlib import closing, contextmanager

from appliance.audit import writer
from appliance.config.settings import Settings
from appliance.storage.database import Database
from appliance.vault.store import Vault


@contextmanager
def open_vault(state_dir, **overrides):
    settings = Settings(state_dir=state_dir, **overrides)
    with closing(writer.open_command_log(settings)) as log, closing(Database(state_dir)) as database:
        yield Vault(settings, database, log)
