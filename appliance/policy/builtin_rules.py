"""Built-in deny rules. They run before Rego, so no rule or setting can override them."""

from ipaddress import ip_address

from appliance.core.urls import parse_ip_literal
from appliance.policy import addresses
from appliance.policy.models import ActionInput, Decision, PolicyInput, RequestInput

VIA_NAME = "fumehood"
"""The proxy adds it to `Via` in requests to non-public addresses, and Fumehood's listeners reject those."""
_METADATA_DENIAL = Decision.deny(
    "floor-metadata", "cloud metadata and link-local addresses are never reachable"
)
_SCHEME_DENIAL = Decision.deny("floor-scheme", "only http and https URLs can be opened")
NOT_HTTP_DENIAL = Decision.deny("floor-not-http", "only HTTP and WebSockets can pass the gateway")
HOST_MISMATCH_DENIAL = Decision.deny(
    "floor-host-mismatch", "the Host header, the TLS server name and the destination differ"
)


def evaluate_input(policy_input: PolicyInput) -> Decision | None:
    """Returns a denial, or None if no built-in deny rule matches `policy_input`."""
    if isinstance(policy_input, RequestInput):
        resolved = (ip_address(address.ip) for address in policy_input.request.addresses if address.ip)
        return (
            _METADATA_DENIAL
            if any(map(addresses.is_always_denied, resolved))
            else _evaluate_host(policy_input.request.host)
        )
    if isinstance(policy_input, ActionInput) and policy_input.action.effect == "navigate":
        destination = policy_input.action.destination
        return _evaluate_host(destination.host) if destination else _SCHEME_DENIAL
    return None


def _evaluate_host(host: str) -> Decision | None:
    literal = parse_ip_literal(host)
    return (
        _METADATA_DENIAL
        if addresses.is_always_denied_name(host) or (literal and addresses.is_always_denied(literal))
        else None
    )
