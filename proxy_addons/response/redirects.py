"""Records the origins of documents, and the provenance that each redirect passes to the next request."""

import string
from urllib.parse import quote

from ada_url import join_url
from mitmproxy import http

from appliance.core import urls
from proxy_addons.request import attributes
from proxy_addons.state.flow import Provenance, get_flow_state
from proxy_addons.state.run import current_run

REDIRECT_STATUSES = {301, 302, 303, 307, 308}


class RedirectTracker:
    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if not (allowed := get_flow_state(flow).allowed) or not flow.response:
            return
        run, request, status = current_run.get(), allowed.request, flow.response.status_code
        if request.navigation:
            run.document_origins.add(request.origin)
        if status not in REDIRECT_STATUSES or not (locations := flow.response.headers.get_all("location")):
            return
        # Chromium percent-encodes the bytes of a Location that is not ASCII, whatever their encoding.
        location = quote(locations[0], safe=string.printable, errors="surrogateescape")
        try:
            key = urls.compute_request_key(join_url(attributes.format_full_url(request), location))
        except ValueError:
            return
        becomes_get = (status == 303 and request.method != "HEAD") or (
            status < 303 and request.method == "POST"
        )
        previous = allowed.provenance
        provenance = Provenance(
            previous.started_by,
            previous.initiators,
            previous.is_beacon,
            previous.redirect_count + 1,
            previous.is_repeated,
            previous.approved_navigation,
        ).add_initiator(request.origin)
        run.pending_redirects.setdefault(("GET" if becomes_get else request.method, key), []).append(
            provenance
        )
