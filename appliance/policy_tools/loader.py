"""Validates a policy and serves it for the duration of one command."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from appliance.config.settings import Settings
from appliance.core import temp_directories
from appliance.policy.bundle import Bundle
from appliance.policy.instance import PolicyInstance


@asynccontextmanager
async def open_policy(
    settings: Settings, bundle: Bundle, serve: bool = True
) -> AsyncIterator[PolicyInstance]:
    with temp_directories.create_temp_directory(temp_directories.get_socket_parent_directory()) as directory:
        instance = PolicyInstance.prepare(bundle, settings, directory)
        try:
            await instance.start(serve)
            yield instance
        finally:
            await instance.stop()


async def check_policy(settings: Settings, bundle: Bundle) -> None:
    async with open_policy(settings, bundle, serve=False):
        pass
