"""The OPA process: validates a bundle, serves it on a private Unix socket, and restarts if it exits."""

import asyncio
import json
import logging
import shutil
import socket
from asyncio.subprocess import DEVNULL, PIPE, Process
from pathlib import Path
from typing import Any

from appliance.core import tasks
from appliance.core.errors import BrowserUnavailableError, FumehoodError, InputError, suggest_spelling
from appliance.policy import name_checks, schemas, syntax
from appliance.policy.bundle import COMPILED_SITE_LIST_FILE, CUSTOM_PREFIX, Bundle
from appliance.policy.errors import FileLocation, PolicyFileError

log = logging.getLogger(__name__)
NETWORK_BUILT_INS = {"http.send", "net.lookup_ip_addr"}
START_TIMEOUT_SECONDS = 20
CAPABILITIES_OPTION = "--capabilities=../capabilities.json"


class OpaProcess:
    def __init__(self, program: Path, bundle: Bundle, temp_directory: Path) -> None:
        temp_directory.mkdir()
        self.temp_directory = temp_directory
        self.socket = temp_directory / "opa.sock"
        self.version = ""
        self.parser = syntax.Parser(bundle, self.run_command)
        self._program = program
        self._bundle = bundle
        self._bundle_directory = temp_directory / "bundle"
        self._process: Process | None = None
        self._supervisor_task: asyncio.Task[None] | None = None

    async def start(self, serve: bool = True) -> None:
        self._bundle.write_files(self._bundle_directory)
        try:
            async with asyncio.timeout(START_TIMEOUT_SECONDS):
                await self._validate_bundle()
                if serve:
                    await self._start_server()
                    self._supervisor_task = tasks.start_background(self._supervise_server())
        except (OSError, ValueError, LookupError) as error:
            raise BrowserUnavailableError(
                f"{self._program} does not work as OPA 1.x: {error!r}.", "Remove it and run `fumehood setup`."
            ) from error

    async def stop(self) -> None:
        if self._supervisor_task:
            self._supervisor_task.cancel()
        await tasks.kill_process(self._process)
        shutil.rmtree(self.temp_directory, ignore_errors=True)

    async def kill(self) -> None:
        """Kills the server process. The supervisor task restarts it."""
        await tasks.kill_process(self._process)

    async def _validate_bundle(self) -> None:
        commands = asyncio.gather(self.run_command("version"), self.run_command("capabilities", "--current"))
        schemas.write_schemas(self.temp_directory / "schemas")
        version, capabilities_json = await commands
        self.version = version.split()[1]
        capabilities = json.loads(capabilities_json) | {"allow_net": []}
        capabilities["builtins"] = [
            builtin for builtin in capabilities["builtins"] if builtin["name"] not in NETWORK_BUILT_INS
        ]
        (self.temp_directory / "capabilities.json").write_text(json.dumps(capabilities))
        # The compiled site list needs no validation, and a long one is slow to load.
        options = [
            "--strict",
            "--format=json",
            "--max-errors=100",
            "--schema=../schemas",
            f"--ignore={Path(COMPILED_SITE_LIST_FILE).parent}",
        ]
        report, _ = await asyncio.gather(
            self.run_command("check", *options, CAPABILITIES_OPTION, "."), self.parser.prefetch_modified()
        )
        error = next(filter(_is_reportable_error, json.loads(report)["errors"]), None) if report else None
        # A mistake in a custom rule can surface as an error in a built-in file, so check custom names first.
        if not error or not (
            error.get("code") == "rego_parse_error"
            or error.get("location", {}).get("file", "").startswith(CUSTOM_PREFIX)
        ):
            await name_checks.check_custom_names(self._bundle, self.parser)
        if error:
            raise self._translate_error(error)

    def _translate_error(self, error: dict[str, Any]) -> FumehoodError:
        location, details = error.get("location", {}), error.get("details", {})
        remediation = "Correct the rule."
        if isinstance(details, dict) and (valid_names := details.get("one_of") or details.get("oneOf")):
            remediation = suggest_spelling(
                error["message"].rpartition(".")[2],
                [
                    str(name.get("value", name)) if isinstance(name, dict) else str(name)
                    for name in valid_names
                ],
            )
        if path := self._bundle.source_paths.get(location.get("file")):
            file_location = FileLocation(path, location.get("row", 1))
            return PolicyFileError(file_location, f"{error['message']}.", remediation)
        return InputError(f"the policy is invalid: {error['message']}.", remediation)

    async def run_command(self, *arguments: str) -> str:
        process = await tasks.spawn_process(
            [self._program, *arguments], cwd=self._bundle_directory, env={}, stdout=PIPE, stderr=PIPE
        )
        return b"".join(await process.communicate()).decode()

    async def _start_server(self) -> None:
        self.socket.unlink(missing_ok=True)
        options = ["--server", "--skip-version-check", "--log-level=error", "--unix-socket-perm=600"]
        # Without this, a decision that touches a large table copies it.
        options.append("--optimize-store-for-read-speed")
        self._process = await tasks.spawn_process(
            # The Data API and the Policy API can overwrite plain files, but not a bundle.
            [self._program, "run", *options, f"--addr=unix://{self.socket}", "--bundle", "."],
            cwd=self._bundle_directory,
            # Most queries are sequential, and idle threads that spin take CPU time from the browser.
            env={"GOMAXPROCS": "1", "GOGC": "200"},
            stderr=DEVNULL,
        )
        while not self._is_listening():
            if self._process.returncode is not None:
                raise OSError(f"OPA exited with status {self._process.returncode}")
            await asyncio.sleep(0.005)

    def _is_listening(self) -> bool:
        """The socket file exists shortly before the socket accepts connections."""
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    async def _supervise_server(self) -> None:
        while self._process:
            log.warning(
                "OPA exited with status %s; all requests are denied until it restarts",
                await self._process.wait(),
            )
            try:
                await self._start_server()
            except OSError:
                await asyncio.sleep(1)


def _is_reportable_error(error: dict[str, Any]) -> bool:
    """OPA uses only the first type of a nullable field, so it rejects a valid comparison with null."""
    return not (error["message"] == "match error" and {"type": "null"} in error.get("details", {}).values())
