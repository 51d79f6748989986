"""Loads settings from a TOML file, overridden by `FUMEHOOD_*` variables.

An unknown or out-of-range setting prevents startup.
"""

import os
import shlex
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, override

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyAddress,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import (
    BaseSettings,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from appliance.config.limits import KIB, MIB, Limits
from appliance.config.upstream_proxy import UpstreamProxy, parse_bypass_list
from appliance.core.errors import (
    InputError,
    get_first_validation_error,
    suggest_spelling,
)
from appliance.core.files import get_xdg_directory, read_text
from appliance.core.urls import canonicalize_host, parse_origin

PREFIX = "FUMEHOOD_"
UserPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Host = Annotated[str, AfterValidator(canonicalize_host)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True, extra="forbid"
    )

    state_dir: UserPath = Field(default_factory=lambda: get_xdg_directory("XDG_STATE_HOME", ".local/state"))
    policy: UserPath | None = None
    policy_public_key: UserPath | None = None
    sites: list[str] = []
    chromium: UserPath | None = None
    opa: UserPath | None = None
    chromium_sandbox: bool = True
    webgl: bool = False
    cell_idle_ms: int = Field(300_000, ge=0, le=86_400_000)
    hosts: dict[Host, list[IPvAnyAddress]] = {}
    public_networks: list[IPvAnyNetwork] = []
    extra_ca: UserPath | None = None
    upstream_proxy: SecretStr | None = None
    no_proxy: Annotated[list[str], NoDecode, BeforeValidator(parse_bypass_list)] = []
    audit_values: bool = False
    audit_file_bytes: int = Field(64 * MIB, ge=KIB, le=4096 * MIB)
    upload_roots: list[UserPath] = []
    downloads_dir: UserPath = Field(
        default_factory=lambda: get_xdg_directory("XDG_DATA_HOME", ".local/share") / "downloads"
    )
    cdp: Literal["on", "off"] = "on"
    allowed_hosts: list[Host] = []
    operator_key_file: UserPath | None = None
    signing_key_file: UserPath | None = None
    vault_key_file: UserPath | None = None
    approval_webhook: SecretStr | None = None
    replica: str | None = Field(None, pattern=r"^[a-z0-9][a-z0-9-]{0,62}$")
    drain_ms: int = Field(0, ge=0, le=3_600_000)
    cell_socket: UserPath | None = None
    loopback_host: Host | None = None
    published_agent_port: int | None = Field(None, ge=0, le=65535)
    published_operator_port: int | None = Field(None, ge=0, le=65535)
    limits: Limits = Limits()

    @field_validator("upstream_proxy")
    @classmethod
    def _validate_upstream_proxy(cls, proxy: SecretStr | None) -> SecretStr | None:
        if proxy:
            UpstreamProxy.parse(proxy.get_secret_value(), [])
        return proxy

    @field_validator("approval_webhook")
    @classmethod
    def _validate_webhook_url(cls, url: SecretStr | None) -> SecretStr | None:
        text = url.get_secret_value().lower() if url else None
        if text and not (text.startswith(("http://", "https://")) and parse_origin(text)):
            raise ValueError("write it like https://hooks.example/fumehood")
        return url

    @property
    def upstream(self) -> UpstreamProxy | None:
        return (
            UpstreamProxy.parse(self.upstream_proxy.get_secret_value(), self.no_proxy)
            if self.upstream_proxy
            else None
        )

    @property
    def operator_command(self) -> str:
        """How an operator runs `fumehood` against this gateway's state."""
        if self.cell_socket and self.replica:
            return f"kubectl -n fumehood exec {self.replica} -- fumehood"
        if self.cell_socket:
            return "docker compose exec -T gate fumehood"
        # A user's shell lacks the MCP client's environment, and usually the virtual environment's PATH.
        script = Path(sys.executable).with_name("fumehood")
        command = shlex.quote(str(script)) if script.is_file() else "fumehood"
        if self.state_dir == Settings.model_fields["state_dir"].get_default(call_default_factory=True):
            return command
        return f"FUMEHOOD_STATE_DIR={shlex.quote(str(self.state_dir))} {command}"

    @field_validator("hosts", mode="before")
    @classmethod
    def _normalize_host_addresses(cls, hosts: Any) -> Any:
        if not isinstance(hosts, dict):
            return hosts
        return {name: [value] if isinstance(value, str) else value for name, value in hosts.items()}

    @classmethod
    @override
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(config: Path | None = None) -> Settings:
    try:
        values = tomllib.loads(read_text(config, "settings file")) if config else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{config} is not valid TOML: {error}.", "Correct it.") from error
    _reject_unknown_settings(values, config)
    try:
        return Settings(**values)
    except ValidationError as error:
        name, reason = get_first_validation_error(error)
        raise InputError(f"setting {name}: {reason}.", "Correct it.") from error
    except SettingsError as error:
        raise InputError(f"{error}.", "Write that variable's value as JSON.") from error


def list_setting_names() -> list[str]:
    return [*Settings.model_fields, *(f"limits.{name}" for name in Limits.model_fields)]


def _reject_unknown_settings(values: dict[str, Any], config: Path | None) -> None:
    """pydantic-settings ignores unknown variables, and would treat `_env_file` in a file as an option."""
    for name in _iterate_dotted_names(values):
        if name not in list_setting_names():
            raise InputError(
                f"unknown setting {name} in {config}.", suggest_spelling(name, list_setting_names())
            )
    variables = {
        PREFIX + name.upper().replace(".", "__") for name in [*list_setting_names(), "config", "token"]
    }
    for variable in os.environ:
        if variable.upper().startswith(PREFIX) and variable.upper() not in variables:
            raise InputError(f"unknown setting {variable}.", suggest_spelling(variable, variables))


def _iterate_dotted_names(values: dict[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        if name == "limits" and isinstance(value, dict):
            yield from (f"limits.{limit}" for limit in value)
        else:
            yield name
