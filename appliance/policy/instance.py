"""A validated bundle, with its own OPA process and client."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from appliance.config.settings import Settings
from appliance.host import programs
from appliance.policy import reads
from appliance.policy.bundle import Bundle
from appliance.policy.client import PolicyAddress, PolicyClient
from appliance.policy.opa import OpaProcess

_instance_counter = itertools.count()


@dataclass
class PolicyInstance:
    bundle: Bundle
    opa: OpaProcess
    client: PolicyClient

    @classmethod
    def prepare(cls, bundle: Bundle, settings: Settings, temp_directory: Path) -> Self:
        """Until `start` has parsed the modified files, they are assumed to read `cause`."""
        opa = OpaProcess(
            programs.require_program("opa", settings),
            bundle,
            temp_directory / f"policy-{next(_instance_counter)}",
        )
        address = PolicyAddress(
            socket=opa.socket, digest=bundle.digest, reads_cause=bool(bundle.modified_rule_files)
        )
        return cls(bundle, opa, PolicyClient(address))

    async def start(self, serve: bool = True) -> None:
        await self.opa.start(serve)
        # The built-in files use neither `input.cause` nor `input` as a whole, so they need not be parsed.
        reads_cause = reads.may_read(await self.opa.parser.parse_modified(), "cause")
        self.client.address = self.client.address.model_copy(update={"reads_cause": reads_cause})

    async def stop(self) -> None:
        await self.opa.stop()
        await self.client.close()
