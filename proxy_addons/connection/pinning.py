"""Connects only to endpoints that policy has allowed, and only at the addresses that it evaluated."""

from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from appliance.core import urls
from appliance.policy import addresses
from appliance.policy.addresses import IP
from proxy_addons.connection import dns
from proxy_addons.patches.connect import connect_addresses
from proxy_addons.state.run import RunState, current_run


class AddressPinner:
    def server_connect(self, data: ServerConnectionHookData) -> None:
        data.server.error = "policy has not allowed this destination"
        run = current_run.get()
        if run.is_closed:
            return
        host, port = data.server.address or ("", 0)
        endpoint, upstream = (urls.canonicalize_host(host), port), run.config.upstream
        if upstream and endpoint == (upstream.host, upstream.port):
            targets = _list_targets(run, dns.get_known_addresses(run, upstream.host) or []) or [host]
        else:
            targets = _list_targets(run, run.pinned_addresses.get(endpoint, []))
        if targets:
            # mitmproxy connects in the task that runs this hook.
            connect_addresses.set(targets)
            data.server.error = None


def _list_targets(run: RunState, ips: list[IP]) -> list[str]:
    """In a container, `loopback_host` replaces a loopback address, which denotes the container's host."""
    loopback_host = run.config.loopback_host
    return list(
        dict.fromkeys(
            loopback_host if loopback_host and (ip in addresses.LOOPBACK or ip.is_unspecified) else str(ip)
            for ip in ips
        )
    )
