package fumehood.request

import data.fumehood.sites

# METADATA
# description: The label that is added to the token if this request is allowed.
# scope: document
default label := null

label := site.name if {
	site.sensitive
	input.request.kind != "connection"
} else := sites.label_of(input.request) if {
	input.request.navigation
	sites.signed_in(input.request)
}

# METADATA
# description: >-
#   A labeled token can reach only sensitive and trusted sites, the one site that labeled it, their identity
#   providers, and the `resources` that their pages read. Connections are not restricted, because each request
#   in a tunnel is evaluated separately.
deny contains {
	"rule": "labelled",
	"reason": sites.why_closed(input.request),
} if {
	sites.labelled
	input.request.kind != "connection"
	not sites.open_to_labels(input.request)
	not _is_resource_of_reachable_site
	not _is_approved_navigation
}

# METADATA
# description: A page of a closed site, such as one that an approver opened, cannot write to the token's own sites.
deny contains {"rule": "labelled", "reason": reason} if {
	count(_denied_writer_names) > 0
	sites.open_to_labels(input.request)
	level in {"ask", "browse", "write"}
	not _is_write_dropped
	label_list := concat(", ", input.token.labels)
	some page in _denied_writer_names
	reason := sprintf("this token has read %s, so %s may not write to %s", [label_list, page, origin])
}

_denied_writer_names contains sprintf("a page of %s", [sites.name(initiator)]) if some initiator in _closed_writers

# A page can hide its origin in a sandboxed frame.
_denied_writer_names contains "a page of unknown origin" if {
	_is_labeled_write
	input.request.startedBy == "unknown"
	input.run.leftLabels
}

_closed_writers contains initiator if {
	_is_labeled_write
	some initiator in input.request.initiators
	not sites.open_to_labels(initiator)
	not sites.covers(object.get(site, "resources", {}), initiator)
}

# `private-cross-site` already decides which pages can write to a private site.
_is_labeled_write if {
	sites.labelled
	write
	not site.private
}

# METADATA
# description: An approval of the agent's navigation covers one URL, so each redirect needs its own.
ask contains {"rule": "labelled", "reason": reason} if {
	input.request.approval == "redirected"
	sites.labelled
	not sites.open_to_labels(input.request)
	reason := sprintf("an approved navigation was redirected to %s, which is outside this token's labels", [origin])
}

_is_approved_navigation if {
	input.request.approval in {"approved", "redirected"}
	sites.labelled
	not input.request.write
	sites.can_approve_navigation(input.request)
}

_is_resource_of_reachable_site if {
	not input.request.write
	input.request.startedBy == "page"
	some initiator in input.request.initiators
	sites.open_to_labels(initiator)
	lends(initiator)
}
