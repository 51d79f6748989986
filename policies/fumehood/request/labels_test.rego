package fumehood.request_test

import data.fumehood.request
import data.fumehood.sites
import data.fumehood.testing_test as t

_evaluate_navigation(host, labels, credential_hosts) := result if {
	overrides := {"token": {"labels": labels}, "vaulted": [t.origin(name) | some name in credential_hosts]}
	policy_input := object.union(t.request(host, {"navigation": true}), overrides)
	result := request.decision with input as policy_input with data.site_list as t.site_list
}

test_credential_alone_does_not_label if {
	_evaluate_navigation("read.test", [], ["read.test"]).label == null
	_evaluate_navigation("hr.test", [], ["hr.test"]).label == "https://hr.test:443"
}

_get_approval_outcome(host, changes) := [result.decision, result.rule] if {
	overrides := object.union({"navigation": true, "startedBy": "agent", "initiators": []}, changes)
	result := request.decision with input as t.labelled(t.request(host, overrides)) with data.site_list as t.site_list
}

test_approval_covers_one_url if {
	_get_approval_outcome("read.test", {"approval": "none"}) == ["deny", "labelled"]
	_get_approval_outcome("read.test", {"approval": "approved"}) == ["allow", "level-read"]
	_get_approval_outcome("read.test", {"approval": "redirected"}) == ["ask", "labelled"]
	_get_approval_outcome("docs.test", {"approval": "redirected"}) == ["allow", "level-browse"]
}

test_approval_waives_no_other_denial if {
	every approval in {"approved", "redirected"} {
		_get_approval_outcome("shop.test", {"approval": approval, "write": true}) == ["deny", "labelled"]
		_get_approval_outcome("wiki.test", {"approval": approval}) == ["deny", "labelled"]
		_get_approval_outcome("unlisted.test", {"approval": approval}) == ["deny", "labelled"]
		private_address := {"approval": approval, "addresses": [{"public": false}]}
		_get_approval_outcome("read.test", private_address) == ["deny", "private-address"]
	}
}

_get_shop_outcome(changes, is_write) := [result.decision, result.rule] if {
	shop_request := t.request("shop.test", object.union(changes, {"write": is_write}))
	policy_input := object.union(shop_request, {
		"token": {"labels": ["https://shop.test:443"]},
		"run": {"leftLabels": true},
	})
	result := request.decision with input as policy_input with data.site_list as t.site_list
}

test_closed_page_cannot_write_to_labeled_site if {
	_get_shop_outcome(t.from("read.test"), true) == ["deny", "labelled"]
	_get_shop_outcome({"startedBy": "unknown", "initiators": []}, true) == ["deny", "labelled"]
	_get_shop_outcome(t.from("read.test"), false) == ["allow", "level-write"]
	every initiator in {"shop.test", "login.test", "docs.test"} {
		_get_shop_outcome(t.from(initiator), true) == ["allow", "level-write"]
	}
}

test_credential_site_accepts_only_its_own_label if {
	_evaluate_navigation("read.test", ["https://read.test:443"], ["read.test"]).decision == "allow"
	_evaluate_navigation("read.test", ["https://read.test:443", "https://hr.test:443"], ["read.test"]).rule == "labelled"
	_evaluate_navigation("ask.test", ["https://read.test:443"], ["read.test", "ask.test"]).rule == "labelled"
}

test_unlisted_site_label_is_origin if {
	sites.label_of(t.origin("other.test")) == "https://other.test" with data.site_list as t.site_list
}

test_sensitive_site_label_is_entry_name if {
	sites.label_of(t.origin("hr.test")) == "https://hr.test:443" with data.site_list as t.site_list
}

test_identity_provider_shares_site_label if {
	_evaluate_navigation("login.test", ["https://shop.test:443"], []).decision == "allow"
	_evaluate_navigation("shop.test", ["https://login.test:443"], []).label == "https://shop.test:443"
	_evaluate_navigation("read.test", ["https://login.test:443"], []).rule == "labelled"
}

_get_operator_outcome(host) := result.decision if {
	policy_input := object.union(t.request(host, {"method": "POST", "write": true}), {"run": {"byOperator": true}})
	result := request.decision with input as policy_input with data.site_list as t.site_list
}

test_operator_can_write_unless_denied if {
	_get_operator_outcome("read.test") == "allow"
	_get_operator_outcome("deny.test") == "deny"
}
