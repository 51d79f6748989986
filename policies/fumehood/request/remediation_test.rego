package fumehood.request_test

import data.fumehood.request
import data.fumehood.testing_test as t

_get_remediation(policy_input) := result.mend if {
	result := request.decision with input as policy_input with data.site_list as t.site_list
}

test_remediation_satisfies_every_rule if {
	policy_input := t.labelled(t.request("read.test", {"write": true}))
	edits := request.site_list_edits with input as policy_input with data.site_list as t.site_list
	[[edit.key, edit.value] | some edit in edits] == [["level", "write"], ["trusted", true]]
}

test_remediation_of_a_subresource_does_not_trust_its_host if {
	text := _get_remediation(t.labelled(t.request("new.test", t.from("hr.test"))))
	text == "\"https://new.test\" added to `resources` in the entry \"https://hr.test:443\""
}

test_remediation_lists_an_initiator_that_is_denied if {
	text := _get_remediation(t.request("wiki.test", t.from("new.test")))
	text == `this site: - {match: "https://new.test", level: read, resources: ["https://wiki.test"]}`
}

test_remediation_of_a_grant_is_another_grant if {
	changes := object.union(t.from("localhost"), {"addresses": [{"public": false}]})
	_get_remediation(t.request("api.localhost", changes)) == "--site https://api.localhost=read"
}

test_remediation_removes_only_the_matching_ask_path if {
	entry := {"id": 0, "name": "a.test", "level": "read", "ask": ["^/a$", "^/b$"], "ask_patterns": ["/a", "/b"]}
	site_list := object.union(t.site_list, {"index": {"https://a.test:443": 0}, "sites": [entry]})
	result := request.decision with input as t.request("a.test", t.at("/b")) with data.site_list as site_list
	result.mend == "\"/b\" removed from `ask` in the entry \"a.test\""
}
