"""Keeps `mitmproxy.addons` from importing every built-in addon, and with them Flask and an LDAP client."""

from appliance.core import lazy_imports


def defer_builtin_addons() -> None:
    """Must be called before the first import from `mitmproxy.addons`."""
    lazy_imports.defer_package_init("mitmproxy.addons")
