"""The data that the steps of the `request` and `http_connect` hooks pass to each other."""

from dataclasses import dataclass, field

from mitmproxy import http

from appliance.policy import addresses, models
from appliance.policy.addresses import IP
from appliance.policy.models import Address, Request
from appliance.vault.bound_secrets import BoundSecret
from proxy_addons.connection import dns
from proxy_addons.request import approved_navigation, attributes, initiators
from proxy_addons.state.flow import Provenance
from proxy_addons.state.run import RunState


@dataclass
class RequestContext:
    run: RunState
    flow: http.HTTPFlow
    request: Request
    key: str = ""
    provenance: Provenance = field(default_factory=lambda: Provenance("unknown"))
    ips: list[IP] | None = None
    """None until the host is resolved. Only a decision that covers the addresses releases the request."""
    bound_secrets: list[BoundSecret] = field(default_factory=list)
    """Those that are authorized for this request."""

    def set_addresses(self, ips: list[IP]) -> None:
        classified = models.classify_addresses(ips, self.run.config.public_networks)
        if not ips and addresses.is_internal_name(self.request.host):
            classified = [Address(ip=None, public=False)]
        self.ips, self.request = ips, self.request.model_copy(update={"addresses": classified})


async def build_request_context(run: RunState, flow: http.HTTPFlow, request: Request) -> RequestContext:
    """Adds the initiators and known addresses to `request`, and redacts its secrets."""
    key = attributes.compute_key(request)
    provenance = await initiators.find_provenance(run, flow, request, key)
    request = run.secrets.redact_request(request).model_copy(
        update={
            "started_by": provenance.started_by,
            "initiators": provenance.initiators,
            "beacon": provenance.is_beacon,
            "approval": approved_navigation.claim_approval(run, flow, request, key, provenance),
        }
    )
    context = RequestContext(run, flow, request, key, provenance)
    if (ips := dns.get_known_addresses(run, request.host)) is not None:
        context.set_addresses(ips)
    return context
