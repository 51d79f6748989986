package fumehood.request_test

import data.fumehood.request
import data.fumehood.testing_test as t

_granted_form := {"write": true, "navigation": true}

_decide_with_grant(policy_input, grant_origin, grant_labels) := result if {
	grant := {"origin": grant_origin, "labels": grant_labels}
	result := request.decision with input as object.union(policy_input, {"grant": grant})
		with data.site_list as t.site_list
}

_get_granted_rule(host, changes) := _decide_with_grant(t.request(host, changes), t.origin(host), []).rule

test_grant_waives_level_ask_and_level_browse if {
	result := _decide_with_grant(t.request("ask.test", _granted_form), t.origin("ask.test"), [])
	[result.decision, result.rule, result.grantLabel] == ["allow", "run-grant", "https://ask.test:443"]
	_get_granted_rule("a.browse.test", _granted_form) == "run-grant"
	_get_granted_rule("ask.test", {}) == "level-ask"
}

test_grant_covers_one_exact_origin if {
	_decide_with_grant(t.request("ask-api.test", _granted_form), t.origin("ask.test"), []).decision == "ask"
	form := t.request("a.browse.test", _granted_form)
	every changes in [{"host": "b.browse.test"}, {"host": "browse.test"}, {"port": 8443}, {"scheme": "http"}] {
		_decide_with_grant(form, object.union(t.origin("a.browse.test"), changes), []).decision == "ask"
	}
}

test_grant_waives_no_denial if {
	_get_granted_rule("deny.test", _granted_form) == "level-deny"
	_get_granted_rule("read.test", _granted_form) == "level-read"
	_get_granted_rule("ask.test", {"write": true, "beacon": true}) == "write-dropped"
	_get_granted_rule("ask.test", object.union(_granted_form, t.from("read.test"))) == "write-dropped"
	_get_granted_rule("ask.test", object.union(_granted_form, {"addresses": [{"public": false}]})) == "private-address"
	form := t.labelled(t.request("ask.test", _granted_form))
	_decide_with_grant(form, t.origin("ask.test"), ["hr.test"]).rule == "labelled"
}

test_grant_does_not_waive_ask_path if {
	form := t.request("ask.test", object.union(_granted_form, t.at("/pay")))
	result := request.decision with input as object.union(form, {"grant": {"origin": t.origin("ask.test"), "labels": []}})
		with data.site_list as t.site_list
		with request.site as {"level": "ask", "ask": ["^/pay$"]}
	[result.decision, result.rule] == ["ask", "ask-path"]
}

test_label_outside_grant_ends_it if {
	form := t.labelled(t.request("docs.test", _granted_form))
	_decide_with_grant(form, t.origin("docs.test"), ["hr.test"]).decision == "allow"
	_decide_with_grant(form, t.origin("docs.test"), ["https://docs.test:443"]).decision == "ask"
}
