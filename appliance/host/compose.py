"""Inspects compose deployments through the Docker API, and reports each weakened security setting."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from ipaddress import ip_address
from typing import Any

from appliance.core.errors import StateError

type ContainerInfo = dict[str, Any]
"""A container, as the Docker API describes it."""

SANDBOX_COMMAND = "fumehood-sandbox"
_PROJECT_LABEL, _SERVICE_LABEL = "com.docker.compose.project", "com.docker.compose.service"
_COMPOSE_KEY_BY_NAMESPACE_FIELD = {
    "PidMode": "pid",
    "IpcMode": "ipc",
    "UTSMode": "uts",
    "UsernsMode": "userns_mode",
}
_UNNEEDED_SYSCALLS = {
    *("mount", "setns", "bpf", "ptrace", "keyctl", "io_uring_setup", "perf_event_open", "userfaultfd"),
    *("init_module", "finit_module", "kexec_load", "open_by_handle_at", "process_vm_writev"),
}
_ENGINE_SOCKETS = ("docker.sock", "containerd.sock", "podman.sock")


def list_deployments() -> dict[str, list[ContainerInfo]]:
    """Returns the containers of each compose project that runs Fumehood's image."""
    import docker  # Imported lazily, because it is slow to import.

    containers_by_project = defaultdict(list)
    try:
        with closing(docker.from_env(timeout=10)) as engine:
            for container in engine.containers.list(
                all=True, filters={"label": _PROJECT_LABEL}, ignore_removed=True
            ):
                if container.labels.get("com.docker.compose.oneoff") != "True":
                    containers_by_project[container.labels[_PROJECT_LABEL]].append(container.attrs)
    except (docker.errors.DockerException, OSError) as error:
        raise StateError(
            "cannot connect to a Docker engine.",
            "Start it, or set DOCKER_HOST, as a user who has access to it.",
        ) from error
    return {
        project: containers
        for project, containers in containers_by_project.items()
        if any(map(_has_fumehood_image, containers))
    }


def list_weaknesses(containers: list[ContainerInfo]) -> Iterator[tuple[str, str]]:
    """Yields (service name, weakness) pairs. Each weakness ends with its remediation."""
    gateway, sandbox = (_find_container(containers, service) for service in ("gate", "cell"))
    for service, container in (("gate", gateway), ("cell", sandbox)):
        if container is None:
            yield service, "it has no container. Run `docker compose up`."
        else:
            service_weaknesses = (
                _check_gateway(container) if service == "gate" else _check_sandbox(container, gateway)
            )
            yield from (
                (service, weakness) for weakness in (*service_weaknesses, *_check_container(container))
            )


def _has_fumehood_image(container: ContainerInfo) -> bool:
    return bool(container["Config"]["Labels"].get("org.opencontainers.image.title") == "fumehood")


def _find_container(containers: list[ContainerInfo], service: str) -> ContainerInfo | None:
    """Finds a container by its compose service name, or else by its command."""
    name_matches = [
        container for container in containers if container["Config"]["Labels"].get(_SERVICE_LABEL) == service
    ]
    command_argument = "serve" if service == "gate" else SANDBOX_COMMAND
    return next(
        iter(
            name_matches
            + [
                container
                for container in containers
                if _has_fumehood_image(container) and command_argument in _get_command(container)
            ]
        ),
        None,
    )


def _check_container(container: ContainerInfo) -> Iterator[str]:
    host_config, options = container["HostConfig"], _parse_security_options(container)
    if not container["State"]["Running"] or container["State"]["Paused"]:
        yield "it is not running. Run `docker compose up`."
    if host_config["Privileged"]:
        yield "it is privileged. Remove `privileged`."
    if not host_config["ReadonlyRootfs"]:
        yield "its root can be written to. Set `read_only: true`."
    if "ALL" not in map(str.upper, host_config["CapDrop"] or []):
        yield "it keeps Docker's capabilities. Set `cap_drop: [ALL]`."
    if host_config["CapAdd"]:
        yield f"it has the capabilities {', '.join(host_config['CapAdd'])}. Remove `cap_add`."
    if options.get("no-new-privileges", "false") not in ("", "true"):
        yield "it can gain privileges. Add `no-new-privileges:true` to `security_opt`."
    for name in ("seccomp", "apparmor", "label"):
        if options.get(name) in ("unconfined", "disable"):
            yield f"its {name} confinement is off. Restore `security_opt`."
    if not host_config["Privileged"] and not host_config["MaskedPaths"]:
        yield "the kernel's system paths are not masked. Restore `security_opt`."
    if _get_uid(container) in ("", "0", "root"):
        yield "it runs as root. Restore `user`."
    if not host_config["Memory"]:
        yield "it has no limit on memory. Set `mem_limit`."
    if (host_config["PidsLimit"] or 0) <= 0:
        yield "it has no limit on processes. Set `pids_limit`."
    for field, key in _COMPOSE_KEY_BY_NAMESPACE_FIELD.items():
        if host_config[field] == "host" or host_config[field].startswith("container:"):
            yield f"it shares a namespace with others. Remove `{key}`."
    if host_config["Devices"] or host_config["DeviceRequests"] or host_config["DeviceCgroupRules"]:
        yield "it has access to host devices. Remove them."
    for mount in container["Mounts"]:
        if mount.get("Source", "").endswith(_ENGINE_SOCKETS) or mount.get("Source") in (
            "/",
            "/run",
            "/var/run",
        ):
            yield f"{mount['Source']} is mounted, which gives it control of the host. Remove that volume."


def _check_gateway(gateway: ContainerInfo) -> Iterator[str]:
    environment = {
        name.upper(): value for name, _, value in (v.partition("=") for v in gateway["Config"]["Env"])
    }
    if gateway["State"].get("Health", {}).get("Status") == "unhealthy":
        yield "it is not ready. /readyz reports the cause."
    if gateway["HostConfig"]["NetworkMode"] == "host":
        yield "it is on the host's network, so its ports are open to others. Remove `network_mode`."
    for port, bindings in (gateway["HostConfig"]["PortBindings"] or {}).items():
        if any(not ip_address(binding["HostIp"] or "0.0.0.0").is_loopback for binding in bindings or []):
            yield f"its port {port} is published beyond loopback. Use 127.0.0.1, behind a TLS proxy."
    if environment.get("FUMEHOOD_CHROMIUM_SANDBOX", "").lower() in ("0", "f", "false", "n", "no", "off"):
        yield "Chromium's own sandbox is off. Remove FUMEHOOD_CHROMIUM_SANDBOX."
    for mount in gateway["Mounts"]:
        if mount["RW"] and mount["Destination"] in (environment.get("FUMEHOOD_POLICY"), "/workspace"):
            yield f"it can write to {mount['Destination']}. Mount that with `:ro`."


def _check_sandbox(sandbox: ContainerInfo, gateway: ContainerInfo | None) -> Iterator[str]:
    networks = sorted(
        {sandbox["HostConfig"]["NetworkMode"], *sandbox["NetworkSettings"]["Networks"]} - {"none"}
    )
    if networks:
        yield f"it has a network ({', '.join(networks)}). Set `network_mode: none`, and create it again."
    if SANDBOX_COMMAND not in _get_command(sandbox):
        yield "it does not run Fumehood's launcher. Restore `command`."
    if gateway and sandbox["Image"] != gateway["Image"]:
        yield "its image is not the gateway's. Run `docker compose up --force-recreate`."
    if gateway and _get_uid(sandbox) == _get_uid(gateway):
        yield "it runs as the gateway's user. Restore `user`."
    for mount in sandbox["Mounts"]:
        if mount["Type"] != "tmpfs" and mount["Destination"] != "/run/fumehood":
            yield f"it mounts {mount['Destination']}. Remove that volume."
        elif mount["Type"] != "tmpfs" and mount["RW"]:
            yield "it can write to the directory that it shares with the gateway. Mount that with `:ro`."
    profile = _parse_security_options(sandbox).get("seccomp", "")
    if profile != "unconfined" and (weakness := _check_seccomp_profile(profile)):
        yield f"{weakness}. Use images/seccomp.json."


def _check_seccomp_profile(profile_json: str) -> str | None:
    if not profile_json.startswith("{"):
        return "it has Docker's own seccomp profile, under which Chromium's sandbox cannot start"
    profile = json.loads(profile_json)
    allow_actions = ("SCMP_ACT_ALLOW", "SCMP_ACT_LOG")
    if profile["defaultAction"] in allow_actions:
        return "its seccomp profile allows every system call that it does not list"
    allowed = {
        name
        for rule in profile["syscalls"]
        if rule["action"] in allow_actions
        for name in rule.get("names", [])
    }
    unneeded_syscalls = sorted(allowed & _UNNEEDED_SYSCALLS)
    return f"its seccomp profile allows {', '.join(unneeded_syscalls)}" if unneeded_syscalls else None


def _parse_security_options(container: ContainerInfo) -> dict[str, str]:
    """Docker accepts both `name=value` and `name:value`."""
    options = (
        option.replace(":", "=", "=" not in option) for option in container["HostConfig"]["SecurityOpt"] or []
    )
    return {name: value for name, _, value in (option.partition("=") for option in options)}


def _get_uid(container: ContainerInfo) -> str:
    return str(container["Config"]["User"].partition(":")[0])


def _get_command(container: ContainerInfo) -> list[str]:
    return [container["Path"], *container["Args"]]
