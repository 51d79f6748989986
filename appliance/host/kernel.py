"""Finds the sysctl that prevents the sandbox from creating namespaces, and its remediation."""

import platform
from pathlib import Path

# Each entry is a sysctl, the value that forbids unprivileged namespaces, and a value that permits them.
_NAMESPACE_SYSCTLS = (
    ("user/max_user_namespaces", "0", "15000"),
    ("user/max_net_namespaces", "0", "15000"),
    ("kernel/unprivileged_userns_clone", "0", "1"),
    ("kernel/apparmor_restrict_unprivileged_userns", "1", "0"),
)


def get_namespace_remediation(sysctl_directory: Path = Path("/proc/sys")) -> str:
    for name, forbidding_value, permitting_value in _NAMESPACE_SYSCTLS:
        path = sysctl_directory / name
        if path.exists() and path.read_text().strip() == forbidding_value:
            return f"Run: sudo sysctl -w {name.replace('/', '.')}={permitting_value}"
    return "Allow user namespaces. Inside a container, its seccomp profile usually forbids them."


def is_wsl() -> bool:
    return "microsoft" in platform.release().lower()
