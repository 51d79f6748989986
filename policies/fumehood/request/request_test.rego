package fumehood.request_test

import data.fumehood.request
import data.fumehood.testing_test as t

_post := {"write": true}

_private := {"addresses": [{"public": true}, {"public": false}]}

_unknown := {"startedBy": "unknown", "initiators": []}

_tunnel := object.union(_unknown, {"kind": "connection", "addresses": []})

_evaluate_input(policy_input) := [result.decision, result.rule] if {
	result := request.decision with input as policy_input with data.site_list as t.site_list
}

_evaluate_request(host, changes) := _evaluate_input(t.request(host, object.union_n(changes)))

test_reads_are_allowed_above_deny if {
	_evaluate_request("deny.test", []) == ["deny", "level-deny"]
	_evaluate_request("unlisted.test", []) == ["deny", "level-deny"]
	_evaluate_request("read.test", []) == ["allow", "level-read"]
	_evaluate_request("ask.test", []) == ["allow", "level-ask"]
	_evaluate_request("a.browse.test", []) == ["allow", "level-browse"]
}

test_writes_depend_on_level if {
	_evaluate_request("deny.test", [_post]) == ["deny", "level-deny"]
	_evaluate_request("read.test", [_post]) == ["deny", "level-read"]
	_evaluate_request("ask.test", [_post]) == ["ask", "level-ask"]
	_evaluate_request("a.browse.test", [_post]) == ["allow", "level-browse"]
	_evaluate_request("write.browse.test", [_post, t.from("read.test")]) == ["allow", "level-write"]
}

test_browse_form_requires_approval if {
	_evaluate_request("a.browse.test", [_post, {"navigation": true}]) == ["ask", "level-browse"]
}

test_browse_write_after_input_requires_approval if {
	policy_input := t.request("a.browse.test", _post)
	_evaluate_input(object.union(policy_input, {"run": {"inputs": [t.origin("b.browse.test")]}}))[0] == "ask"
	_evaluate_input(object.union(policy_input, {"run": {"inputs": [t.origin("read.test")]}}))[0] == "allow"
}

test_beacons_and_third_party_writes_are_dropped if {
	_evaluate_request("ask.test", [_post, {"beacon": true}]) == ["deny", "write-dropped"]
	_evaluate_request("ask.test", [_post, t.from("read.test")]) == ["deny", "write-dropped"]
	_evaluate_request("a.browse.test", [_post, _unknown]) == ["deny", "write-dropped"]
}

test_origins_of_one_entry_are_one_party if {
	_evaluate_request("ask-api.test", [_post, t.from("ask.test")]) == ["ask", "level-ask"]
}

test_resources_are_readable_only_by_listing_site if {
	_evaluate_request("cdn.test", [t.from("read.test")]) == ["allow", "level-read"]
	_evaluate_request("cdn.test", [t.from("ask.test")])[0] == "deny"
	_evaluate_request("cdn.test", [t.from("read.test"), _post])[0] == "deny"
	_evaluate_request("cdn.test", [t.from("read.test"), {"navigation": true}])[0] == "deny"
}

test_resources_do_not_override_named_denial if {
	_evaluate_request("deny.test", [t.from("read.test")]) == ["deny", "level-deny"]
}

test_tunnel_is_allowed_if_any_request_could_be if {
	_evaluate_request("erp.test", [_tunnel])[0] == "allow"
	_evaluate_request("cdn.test", [_tunnel])[0] == "allow"
	_evaluate_request("plain.test", [_tunnel, {"port": 8080}])[0] == "allow"
	_evaluate_request("plain.test", [_tunnel])[0] == "deny"
	_evaluate_request("deny.test", [_tunnel])[0] == "deny"
}

test_non_public_address_requires_private_site if {
	_evaluate_request("write.browse.test", [_private]) == ["deny", "private-address"]
	_evaluate_request("cdn.test", [_private, t.from("read.test")]) == ["deny", "private-address"]
	_evaluate_request("erp.test", [_private])[0] == "allow"
}

test_private_site_accepts_agent_and_own_pages if {
	_evaluate_request("erp.test", [{"startedBy": "agent", "initiators": []}])[0] == "allow"
	_evaluate_request("erp.test", [t.from("read.test")]) == ["deny", "private-cross-site"]
	_evaluate_request("erp.test", [_unknown]) == ["deny", "private-cross-site"]
	_evaluate_request("erp.test", [{"initiators": [t.origin("erp.test"), t.origin("read.test")]}])[0] == "deny"
}

test_private_site_can_be_a_resource if {
	_evaluate_request("wiki.test", [t.from("erp.test")])[0] == "allow"
	_evaluate_request("wiki.test", [t.from("erp.test"), _post])[0] == "deny"
	_evaluate_request("erp.test", [t.from("wiki.test")])[0] == "deny"
}

test_grants_accept_only_other_grants if {
	_evaluate_request("localhost", [_private, _post, t.from("127.0.0.1")])[0] == "allow"
	_evaluate_request("localhost", [_private, t.from("erp.test")])[0] == "deny"
	_evaluate_request("erp.test", [_private, t.from("localhost")])[0] == "deny"
}

test_service_workers_are_denied if {
	_evaluate_request("write.browse.test", [{"serviceWorker": true}]) == ["deny", "service-worker"]
}

test_query_must_match_every_interpretation if {
	_evaluate_request("hr.test", [_post, t.at("/search")])[0] == "allow"
	_evaluate_request("hr.test", [_post, {"paths": ["/search", "/delete"]}])[0] == "deny"
	_evaluate_request("hr.test", [_post, t.at("/search"), {"methods": ["POST", "DELETE"]}])[0] == "deny"
	_evaluate_request("hr.test", [_post, t.at("/search"), {"graphql": "unsafe"}])[0] == "deny"
}

test_ask_path_matches_any_interpretation if {
	_evaluate_request("hr.test", [{"paths": ["/x", "/pay"]}]) == ["ask", "ask-path"]
	_evaluate_request("hr.test", [_post, t.at("/pay")]) == ["deny", "level-read"]
}

test_under_matches_whole_segments if {
	request.under("/pay/") with input as {"request": {"paths": ["/x", "/PAY"]}}
	not request.under("/pay") with input as {"request": t.at("/payroll")}
}

test_identity_provider_is_writable_and_can_post_back if {
	_evaluate_request("id.test", [_post])[0] == "allow"
	_evaluate_request("id.test", [_tunnel])[0] == "allow"
	_evaluate_request("sso.test", [_post, t.from("hr.test")])[0] == "allow"
	_evaluate_request("deny.test", [_post])[0] == "deny"
	form := {"write": true, "navigation": true, "method": "POST"}
	_evaluate_request("hr.test", [form, t.from("id.test")])[0] == "allow"
	_evaluate_request("hr.test", [form])[0] == "deny"
}

test_sensitive_site_labels_token if {
	request.decision.label == "https://hr.test:443" with input as t.request("hr.test", {})
		with data.site_list as t.site_list
	request.decision.label == null with input as t.request("docs.test", {}) with data.site_list as t.site_list
}

_evaluate_labeled(host, changes) := _evaluate_input(t.labelled(t.request(host, changes)))

test_labeled_token_is_restricted if {
	_evaluate_labeled("hr.test", {})[0] == "allow"
	_evaluate_labeled("docs.test", {})[0] == "allow"
	_evaluate_labeled("id.test", {})[0] == "allow"
	_evaluate_labeled("cdn.test", t.from("hr.test"))[0] == "allow"
	_evaluate_labeled("cdn.test", t.from("read.test")) == ["deny", "labelled"]
	_evaluate_labeled("read.test", t.from("hr.test")) == ["deny", "labelled"]
	_evaluate_labeled("docs.test", _post) == ["ask", "level-browse"]
}

test_custom_rule_can_exempt if {
	_evaluate_request("read.test", [_post]) == ["allow", "exempt"] with request.exempt as {"level-read"}
}
