package fumehood.action_test

import data.fumehood.action
import data.fumehood.testing_test as t

_get_outcome(effect, changes) := result.decision if {
	action_input := object.union({"effect": effect, "page": null, "destination": null, "element": null}, changes)
	result := action.decision with input as {"action": action_input} with data.site_list as t.site_list
}

test_navigation_uses_destination_level if {
	_get_outcome("navigate", {"page": t.origin("deny.test"), "destination": t.origin("read.test")}) == "allow"
	_get_outcome("navigate", {"page": t.origin("read.test"), "destination": t.origin("deny.test")}) == "deny"
}

test_input_checks_page_and_frame if {
	_get_outcome("input", {"page": t.origin("read.test")}) == "allow"
	_get_outcome("input", {"page": t.origin("deny.test")}) == "deny"
	_get_outcome("input", {"page": t.origin("read.test"), "element": {"origin": t.origin("cdn.test")}}) == "deny"
}

test_evaluate_requires_approval_by_default if {
	_get_outcome("evaluate", {"page": t.origin("write.browse.test")}) == "allow"
	_get_outcome("evaluate", {"page": t.origin("erp.test")}) == "ask"
	_get_outcome("evaluate", {}) == "ask"
	_get_outcome("evaluate", {"page": t.origin("deny.test")}) == "deny"
}

_evaluate_position(page_host, frame_origin) := result if {
	action_input := {
		"effect": "input", "page": t.origin(page_host), "destination": null,
		"element": {"origin": frame_origin}, "position": {"x": 0, "y": 0},
	}
	result := action.decision with input as {"action": action_input} with data.site_list as t.site_list
}

test_position_requires_opt_in_of_frame_site if {
	_evaluate_position("erp.test", t.origin("write.browse.test")).decision == "allow"
	_evaluate_position("write.browse.test", t.origin("erp.test")).rule == "position"
	_evaluate_position("write.browse.test", null).rule == "position"
}

test_position_does_not_override_level_deny if {
	_evaluate_position("deny.test", t.origin("write.browse.test")).rule == "level-deny"
}

test_decision_reports_position_check if _evaluate_position("erp.test", t.origin("write.browse.test")).positionChecked

test_null_position_needs_no_opt_in if {
	_get_outcome("input", {"page": t.origin("erp.test"), "position": null}) == "allow"
}

_get_labeled_rule(effect, host) := result.rule if {
	action_input := {"effect": effect, "page": t.origin(host), "destination": null, "element": null}
	result := action.decision with input as t.labelled({"action": action_input}) with data.site_list as t.site_list
}

test_labeled_token_restricts_input_and_evaluate if {
	_get_labeled_rule("input", "hr.test") == "action"
	_get_labeled_rule("input", "read.test") == "labelled"
	_get_labeled_rule("evaluate", "hr.test") == "labelled-evaluate"
}

_evaluate_secret(host, element) := result if {
	credential := {"kind": "secret", "origin": t.origin(host)}
	action_input := {"effect": "input", "page": null, "destination": null, "element": element, "credential": credential}
	result := action.decision with input as {"action": action_input} with data.site_list as t.site_list
}

test_secret_is_bound_to_its_site if {
	_evaluate_secret("ask.test", {"origin": t.origin("ask-api.test")}).label == "https://ask.test:443"
	_evaluate_secret("ask.test", {"origin": t.origin("read.test")}).rule == "secret-elsewhere"
	_evaluate_secret("ask.test", {"origin": null}).rule == "secret-elsewhere"
}
