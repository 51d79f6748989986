package fumehood.action

import data.fumehood.sites

# METADATA
# description: >-
#   A labeled token's own navigation to a site that its labels close requires approval, unless that site is
#   private or denied. It is an action that waits, so the browser has not yet received any part of the URL.
ask contains {"rule": "labelled", "reason": reason, "mend": sites.mend_to_trust(input.action.destination)} if {
	_is_approvable_navigation
	reason := sprintf("this token has read %s, and %s is outside its labels", [
		concat(", ", input.token.labels),
		sites.name(input.action.destination),
	])
}

# METADATA
# description: >-
#   A script that the agent ran before the token was labeled may still be in the site's pages, where it could
#   read a typed secret or the signed-in session.
deny contains {"rule": "secret-after-evaluate", "reason": reason} if {
	input.action.credential.kind == "secret"
	some origin in input.run.evaluated
	sites.label_of(origin) == label
	reason := sprintf("this run has evaluated a script on %s, so enter the secret in a new run", [sites.name(origin)])
}

_is_approvable_navigation if {
	sites.labelled
	input.action.effect == "navigate"
	input.action.destination != null
	sites.can_approve_navigation(input.action.destination)
}

# A decision names only one rule, so this field tells the gateway that the approval also covers `labelled`.
default _label_fields := {}

_label_fields := {"leavesLabels": true} if {
	_is_approvable_navigation
	not "labelled" in _exempt_ids
}
