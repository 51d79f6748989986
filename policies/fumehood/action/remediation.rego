package fumehood.action

import data.fumehood.remediation
import data.fumehood.sites

# METADATA
# description: The edits that `mend` describes. `fumehood policy propose` applies them to the site list.
site_list_edits := _list_site_list_edits(decision.rule)

_add_remediation(combined) := combined if {
	combined.decision == "allow"
} else := object.union(combined, {"mend": _merge_remediation}) if {
	combined.rule == "secret-elsewhere"
} else := remediation.attach(combined, _list_site_list_edits(combined.rule))

_list_site_list_edits(rule_id) := remediation.plan_edits(_secret_changes) if {
	rule_id == "secret-elsewhere"
} else := remediation.plan_edits(_site_changes) if {
	rule_id in {"labelled", "level-deny", "position", "evaluate"}
} else := []

_finding_ids := {finding.rule | some finding in (deny | ask)} - _exempt_ids

_site_changes contains {"origin": origin, "key": "level", "value": "read"} if {
	"level-deny" in _finding_ids
	some origin in _target_origins
	origin != null
	sites.level(origin) == "deny"
}

_site_changes contains {"origin": origin, "key": "trusted", "value": true} if {
	"labelled" in _finding_ids
	some origin in _target_origins
	origin != null
	not sites.open_to_labels(origin)
}

_site_changes contains {"origin": input.action.element.origin, "key": "position", "value": true} if {
	"position" in _finding_ids
	input.action.element.origin != null
}

_site_changes contains {"origin": input.action.page, "key": "evaluate", "value": true} if {
	"evaluate" in _finding_ids
	input.action.page != null
}

# There are no edits for two entries, because the operator has to choose between their settings.
_merge_remediation := sprintf("the entries %s and %s merged into one", names) if {
	input.action.element.origin != null
	not _secret_site
	origins := [input.action.credential.origin, input.action.element.origin]
	names := [json.marshal(sites.of(origin).name) | some origin in origins]
}

# The origin that has no entry joins the other's.
_secret_site := {"origin": input.action.credential.origin, "joining": input.action.element.origin} if {
	input.action.element.origin != null
	remediation.is_unlisted(input.action.element.origin)
} else := {"origin": input.action.element.origin, "joining": input.action.credential.origin} if {
	input.action.element.origin != null
	remediation.is_unlisted(input.action.credential.origin)
}

_secret_changes contains {"origin": _secret_site.origin, "key": "match", "value": sites.name(_secret_site.joining)} if {
	remediation.is_listable(_secret_site.joining)
}

# An identity provider has its own label, unless its entry is sensitive.
_secret_changes contains {"origin": _secret_site.origin, "key": "sensitive", "value": true} if {
	remediation.is_listable(_secret_site.joining)
	some origin in _secret_site
	sites.signs_in(origin)
}
