# METADATA
# title: Actions
# description: >-
#   Evaluated before every tool call except observations. `fumehood.request` separately evaluates the requests
#   that an action starts.
# schemas:
#   - input: schema.action
package fumehood.action

import data.fumehood.decision as decisions
import data.fumehood.sites

# METADATA
# description: The gateway denies an action with a `position` unless the decision has `positionChecked`.
# entrypoint: true
decision := object.union(_add_remediation(_combined_decision), {"positionChecked": true})

_combined_decision := object.union(_label_fields, decisions.combine(deny, ask, _exempt_ids, {
	"rule": "action",
	"reason": "no rule restricts this action",
	"label": label,
}))

# METADATA
# description: A secret, a saved login or a takeover labels the token with its site.
# scope: document
default label := null

label := sites.label_of(input.action.credential.origin) if input.action.credential != null

# METADATA
# description: A secret can be entered only in a field of its own site.
deny contains {
	"rule": "secret-elsewhere",
	"reason": sprintf("that secret is for %s, and this field is not", [sites.name(input.action.credential.origin)]),
} if {
	input.action.credential.kind == "secret"
	not _is_field_in_secret_site
}

# METADATA
# description: Denies navigation and input to a site at level deny.
deny contains {
	"rule": "level-deny",
	"reason": sprintf("%s is not an allowed site", [sites.name(origin)]),
} if {
	some origin in _target_origins
	origin != null
	sites.level(origin) == "deny"
}

# METADATA
# description: Denies navigation and input to a site that the token's labels exclude.
deny contains {"rule": "labelled", "reason": sites.why_closed(origin)} if {
	sites.labelled
	not _is_approvable_navigation
	some origin in _target_origins
	origin != null
	not sites.open_to_labels(origin)
}

# METADATA
# description: A labeled token cannot evaluate scripts, which could send sensitive data wherever the page can.
deny contains {"rule": "labelled-evaluate", "reason": "a token that has read a sensitive site may not run scripts"} if {
	sites.labelled
	input.action.effect == "evaluate"
}

# METADATA
# description: A rule cannot identify what is drawn at a position, so the site of the element's frame must opt in.
deny contains {
	"rule": "position",
	"reason": "the site of this element does not allow input at a position",
} if {
	input.action.position != null
	not _is_position_allowed
}

# METADATA
# description: An agent's script has all of the page's privileges, so it requires approval.
ask contains {
	"rule": "evaluate",
	"reason": "running a script in this page requires approval",
} if {
	input.action.effect == "evaluate"
	not _is_evaluate_allowed
}

_is_field_in_secret_site if {
	input.action.element.origin != null
	sites.label_of(input.action.element.origin) == label
}

_is_position_allowed if {
	input.action.element.origin != null
	sites.of(input.action.element.origin).position
}

_is_evaluate_allowed if {
	input.action.page != null
	sites.of(input.action.page).evaluate
}

_target_origins contains input.action.destination

_target_origins contains input.action.credential.origin

_target_origins contains input.action.page if input.action.effect in {"input", "evaluate"}

_target_origins contains input.action.element.origin if input.action.effect == "input"

_exempt_ids := {id | some id in data.fumehood.action.exempt}
