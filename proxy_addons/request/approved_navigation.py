"""Applies an approver's permission for one navigation of a labeled token to a site that its labels close.

Invariants: a permission is used by one request. That request, and each approved redirect of it, contains
nothing that the agent or a page can choose except the URL, which is all that the approver saw.
"""

from mitmproxy import http

from appliance.policy.models import NavigationApproval, Request
from proxy_addons.state.flow import Provenance, get_flow_state
from proxy_addons.state.run import RunState

# Scripts cannot set these, and their values do not depend on anything that a page has stored.
_RETAINED_HEADERS = {b"host", b"connection", b"accept-encoding", b"via"} | {
    b"sec-fetch-" + suffix for suffix in (b"site", b"mode", b"dest", b"user")
}
_FIXED_HEADERS = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8", "Upgrade-Insecure-Requests": "1"}


def claim_approval(
    run: RunState, flow: http.HTTPFlow, request: Request, key: str, provenance: Provenance
) -> NavigationApproval:
    """Returns the value of `request.approval`. Uses up the run's permission if it is for this request."""
    if provenance.approved_navigation:
        return "redirected" if _is_top_level_get(flow, request) else "none"
    permission, headers = run.approved_navigation, flow.request.headers
    if not (permission and permission.key == key and _is_top_level_get(flow, request)):
        return "none"
    # A reload or a history entry repeats the headers of the navigation that first loaded the page.
    is_from_page = "referer" in headers or headers.get("sec-fetch-site", "none") != "none"
    if is_from_page and not permission.is_from_history:
        return "none"
    provenance.approved_navigation, run.approved_navigation = permission, None
    run.has_left_labels = True
    return "approved"


def remove_unapproved_headers(flow: http.HTTPFlow, request: Request, provenance: Provenance) -> None:
    """A redirect that needed no approval is within the token's labels, and keeps its headers."""
    permission = provenance.approved_navigation
    if permission and (request.approval == "approved" or get_flow_state(flow).is_approved):
        headers = flow.request.headers
        headers.fields = tuple(field for field in headers.fields if field[0].lower() in _RETAINED_HEADERS)
        headers.update(_FIXED_HEADERS | {"User-Agent": permission.user_agent})


def _is_top_level_get(flow: http.HTTPFlow, request: Request) -> bool:
    """Plain HTTP has no Sec-Fetch-Dest, so it does not distinguish a frame's request."""
    destination = flow.request.headers.get("sec-fetch-dest", "document")
    return request.navigation and request.method == "GET" and destination == "document"
