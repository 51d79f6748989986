package fumehood.action_test

import data.fumehood.action
import data.fumehood.testing_test as t

_navigation(host) := {"token": {"name": "local", "labels": []}, "action": {
	"effect": "navigate",
	"destination": t.origin(host),
}}

_evaluate_labeled_navigation(host) := result if {
	result := action.decision with input as t.labelled(_navigation(host)) with data.site_list as t.site_list
}

test_navigation_to_closed_site_requires_approval if {
	result := _evaluate_labeled_navigation("read.test")
	[result.decision, result.rule, result.leavesLabels] == ["ask", "labelled", true]
}

test_navigation_to_private_or_denied_site_is_denied if {
	every host in {"wiki.test", "localhost", "unlisted.test"} {
		result := _evaluate_labeled_navigation(host)
		[result.decision, result.rule] == ["deny", "labelled"]
	}
}

test_navigation_within_labels_is_allowed if {
	every host in {"hr.test", "docs.test", "id.test"} {
		result := _evaluate_labeled_navigation(host)
		result.decision == "allow"
		not result.leavesLabels
	}
}

test_exempt_navigation_does_not_leave_labels if {
	result := _evaluate_labeled_navigation("read.test") with action.exempt as {"labelled"}
	result.decision == "allow"
	not result.leavesLabels
}

_get_secret_rule(evaluated_host) := result.rule if {
	policy_input := {"token": {"labels": []}, "run": {"evaluated": [t.origin(evaluated_host)]}, "action": {
		"effect": "input",
		"element": {"origin": t.origin("ask.test")},
		"credential": {"kind": "secret", "origin": t.origin("ask.test")},
	}}
	result := action.decision with input as policy_input with data.site_list as t.site_list
}

test_secret_is_denied_after_evaluate_on_its_site if {
	_get_secret_rule("ask.test") == "secret-after-evaluate"
	_get_secret_rule("ask-api.test") == "secret-after-evaluate"
	_get_secret_rule("read.test") == "action"
}
