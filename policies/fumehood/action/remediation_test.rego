package fumehood.action_test

import data.fumehood.action
import data.fumehood.testing_test as t

_list_secret_edits(field_host, secret_host) := [[edit.entry.name, edit.key, edit.value] | some edit in edits] if {
	policy_input := {"action": {
		"effect": "move",
		"element": {"origin": t.origin(field_host)},
		"credential": {"kind": "secret", "origin": t.origin(secret_host)},
	}}
	site_list := object.union(t.site_list, {"default": "browse"})
	edits := action.site_list_edits with input as policy_input with data.site_list as site_list
}

test_unlisted_origin_joins_the_other_entry if {
	_list_secret_edits("new.test", "read.test") == [["https://read.test:443", "match", "https://new.test"]]
	_list_secret_edits("read.test", "new.test") == [["https://read.test:443", "match", "https://new.test"]]
	_list_secret_edits("read.test", "ask.test") == []
}

test_identity_provider_joins_a_sensitive_entry if {
	["https://shop.test:443", "sensitive", true] in _list_secret_edits("login.test", "shop.test")
}

test_two_entries_are_merged_by_the_operator if {
	policy_input := {"action": {
		"effect": "move",
		"element": {"origin": t.origin("read.test")},
		"credential": {"kind": "secret", "origin": t.origin("ask.test")},
	}}
	result := action.decision with input as policy_input with data.site_list as t.site_list
	result.mend == `the entries "https://ask.test:443" and "https://read.test:443" merged into one`
}
