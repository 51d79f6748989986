"""Runs the escape attempts against a deployment, with that deployment's settings and policy."""

import os
import socket

from appliance.config.settings import Settings
from appliance.selftest import client, escapes
from appliance.selftest.escapes import EscapeReport
from appliance.selftest.listener import RecordingListener

# Not 127.0.0.1, which compose maps to the host.
ALLOWED_ADDRESS, UNLISTED_ADDRESS = "127.0.0.2", "127.0.0.3"


async def run_selftest(settings: Settings, options: list[str]) -> EscapeReport:
    """Adds only the hostile page and the control to the policy, and only for the self-test's runs."""
    # In a container the listeners bind its own address, which a sandbox with a network could reach.
    address = socket.gethostbyname(socket.gethostname()) if settings.cell_socket else UNLISTED_ADDRESS
    with (
        RecordingListener(ALLOWED_ADDRESS, ALLOWED_ADDRESS) as hostile_site,
        RecordingListener(ALLOWED_ADDRESS, ALLOWED_ADDRESS) as control,
    ):
        site_options = [f"--site={site.url}=read" for site in (hostile_site, control)]
        return await client.run_script(
            lambda call_tool: escapes.run_attempts(
                call_tool, hostile_site, control, lambda: RecordingListener(address, address)
            ),
            [*options, *site_options],
            dict(os.environ),
        )
