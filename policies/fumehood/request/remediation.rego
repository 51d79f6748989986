package fumehood.request

import data.fumehood.remediation
import data.fumehood.sites

_level_rule_ids := {"level-deny", "level-read", "level-ask", "level-browse", "write-dropped", "private-address"}

_remediable_rule_ids := _level_rule_ids | {"labelled", "private-cross-site", "ask-path"}

# METADATA
# description: The edits that `mend` describes. `fumehood policy propose` applies them to the site list.
site_list_edits := _list_site_list_edits(decision.rule)

_add_remediation(combined) := combined if {
	combined.decision == "allow"
} else := remediation.attach(combined, _list_site_list_edits(combined.rule))

# The edits satisfy every built-in rule at once, so that a retry is not denied by the next one. The exception is
# an `ask` path, which is removed only if it is the reason for the decision.
_list_site_list_edits(rule_id) := remediation.plan_edits(_site_changes | _ask_path_changes) if {
	rule_id == "ask-path"
} else := remediation.plan_edits(_site_changes) if {
	rule_id in _remediable_rule_ids
	not _is_initiator_unknown(rule_id)
} else := []

_is_initiator_unknown("private-cross-site") if input.request.startedBy == "unknown"

_finding_ids := {finding.rule | some finding in (deny | ask)} - _exempt_ids

# An object that held all of `input.request` would count as a read of the values that the audit log withholds.
_request_origin := {"scheme": input.request.scheme, "host": input.request.host, "port": input.request.port}

_make_site_change(key, value) := {"origin": _request_origin, "key": key, "value": value}

_ask_path_changes contains _make_site_change("ask", written_pattern) if {
	some index, pattern in site.ask
	some path in input.request.paths
	regex.match(pattern, path)
	written_pattern := site.ask_patterns[index]
}

_site_changes contains _make_site_change("level", "write") if {
	write
	level != "write"
	count(_finding_ids & _level_rule_ids) > 0
}

_site_changes contains _make_site_change("level", "read") if {
	"level-deny" in _finding_ids
	not _is_borrowed_after_changes
}

_site_changes contains _make_site_change("private", true) if "private-address" in _finding_ids

_site_changes contains _make_site_change("trusted", true) if _needs_trust

_site_changes contains {"origin": initiator, "key": "trusted", "value": true} if {
	not "labelled" in _exempt_ids
	some initiator in _closed_writers
}

_site_changes contains {"origin": lender, "key": "resources", "value": origin} if {
	remediation.is_listable(input.request)
	some lender in _new_lenders
}

_site_changes contains {"origin": initiator, "key": "level", "value": "read"} if {
	remediation.is_listable(input.request)
	some initiator in _new_lenders
	sites.of(initiator).level == "deny"
}

_site_changes contains _make_site_change("signin", sites.name(initiator)) if {
	write
	some initiator in _rejected_initiators
	remediation.is_listable(initiator)
}

_is_borrowed_after_changes if {
	site == {"level": "deny"}
	count(_label_lenders) > 0
}

_is_closed_by_labels if {
	"labelled" in _finding_ids
	not sites.open_to_labels(input.request)
}

_needs_trust if {
	_is_closed_by_labels
	count(_label_lenders) == 0
}

# A page's read needs only `resources` on the page's site, which does not let the agent navigate to the host.
_label_lenders := array.slice(candidates, 0, 1) if {
	candidates := [initiator |
		_is_closed_by_labels
		not input.request.write
		not input.request.navigation
		input.request.startedBy == "page"
		some initiator in input.request.initiators
		sites.open_to_labels(initiator)
		sites.level(initiator) != "deny"
	]
}

_new_lenders contains initiator if some initiator in _label_lenders

_new_lenders contains initiator if {
	not write
	some initiator in _rejected_initiators
}

# The initiators that `private-cross-site` rejects, or will reject once the site is private.
_rejected_initiators contains initiator if {
	input.request.kind != "connection"
	count(_finding_ids & {"private-address", "private-cross-site"}) > 0
	some initiator in input.request.initiators
	not _is_allowed_initiator(initiator)
	not _will_share_grant(initiator)
}

_will_share_grant(initiator) if {
	sites.of(initiator).grant
	remediation.is_loopback(input.request)
	remediation.is_unlisted(_request_origin)
	not _is_closed_by_labels
}
