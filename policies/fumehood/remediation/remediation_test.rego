package fumehood.remediation_test

import data.fumehood.remediation
import data.fumehood.sites
import data.fumehood.testing_test as t

_site_list := {
	"default": "browse",
	"index": {
		"https://a.test:443": 0,
		"https://b.test:443": 1,
		"https://*.c.test:443": 2,
		"https://*:*": 3,
		"https://both.test:443": 5,
		"https://localhost:443": 6,
		"https://*.flag.test:443": 7,
	},
	"overridden": {"https://both.test:443": 4},
	"sites": [
		{"id": 0, "name": "a.test", "level": "read"},
		{"id": 1, "name": "x.test", "level": "deny", "match": ["x.test", "https://b.test"]},
		{"id": 2, "name": "*.c.test", "level": "deny"},
		{"id": 3, "name": "https://*", "level": "ask", "ask": ["^/pay$"]},
		{"id": 4, "name": "both.test", "level": "read"},
		{"id": 5, "name": "both.test", "level": "write", "flag": true},
		{"id": 6, "name": "localhost", "level": "read", "flag": true, "grant": true, "private": true},
		{"id": 7, "name": "*.flag.test", "level": "read", "flag": true},
	],
}

_get_text(origin, settings) := text if {
	changes := {{"origin": origin, "key": key, "value": value} | some key, value in settings}
	text := remediation.format_edits(remediation.plan_edits(changes)) with data.site_list as _site_list
}

test_existing_entry_is_edited if {
	_get_text(t.origin("a.test"), {"level": "write"}) == "`level: write` in the entry \"a.test\""
	_get_text(t.origin("a.test"), {"signin": "d.test"}) == "\"d.test\" added to `signin` in the entry \"a.test\""
	_get_text(t.origin("a.test"), {"ask": "/pay"}) == "\"/pay\" removed from `ask` in the entry \"a.test\""
}

test_deny_list_keeps_its_other_hosts if {
	_get_text(t.origin("a.c.test"), {"level": "read"}) == `this site: - {match: "https://a.c.test", level: read}`
	startswith(_get_text(t.origin("b.test"), {"level": "read"}), "\"https://b.test\" removed from `match`")
}

test_new_entry_repeats_the_wildcard_entry if {
	expected := `a copy of the entry "https://*" that has {match: "https://d.test", level: ask, trusted: true}`
	_get_text(t.origin("d.test"), {"trusted": true}) == expected
}

test_new_entry_keeps_the_default_level if {
	origin := object.union(t.origin("d.test"), {"scheme": "http", "port": 80})
	expected := `this site: - {match: ["http://d.test","e.test"], level: browse, resources: ["f.test"]}`
	_get_text(origin, {"match": "e.test", "resources": "f.test"}) == expected
}

test_flag_is_replaced if {
	expected := "--site '*.flag.test=write' in place of --site '*.flag.test=read'"
	_get_text(t.origin("flag.test"), {"level": "write"}) == expected
}

test_flag_moves_to_the_file_for_other_keys if {
	endswith(_get_text(t.origin("flag.test"), {"trusted": true}), `{match: "*.flag.test", level: read, trusted: true}`)
	contains(_get_text(t.origin("localhost"), {"trusted": true}), "private: true, sensitive: false, trusted: true")
	startswith(_get_text(t.origin("both.test"), {"trusted": true}), "--site both.test=write removed, and `level: write`")
}

test_run_flag_moves_to_the_entry_that_it_overrides if {
	run_input := {"run": {"sites": {"https://a.test:443": {"id": -1, "name": "a.test", "level": "read"}}}}
	text := _get_text(t.origin("a.test"), {"trusted": true}) with input as run_input
	text == "--site a.test=read removed, and `trusted: true` in the entry \"a.test\""
}

_get_text_for_entries(index, entries, settings) := text if {
	changes := {{"origin": t.origin("a.test"), "key": key, "value": value} | some key, value in settings}
	site_list := {"default": "read", "index": index, "overridden": {"https://a.test:443": 0}, "sites": entries}
	text := remediation.format_edits(remediation.plan_edits(changes)) with data.site_list as site_list
}

test_entry_that_also_matches_every_host_is_copied if {
	entry := {"id": 0, "name": "a.test", "level": "read", "match": ["a.test", "*"]}
	contains(_get_text_for_entries({"https://a.test:443": 0}, [entry], {"level": "write"}), "https://a.test")
}

test_moved_flag_leaves_the_other_patterns_of_its_entry if {
	entries := [
		{"id": 0, "name": "a.test", "level": "deny", "match": ["a.test", "b.test"]},
		{"id": 1, "name": "a.test", "level": "read", "flag": true},
	]
	contains(_get_text_for_entries({"https://a.test:443": 1}, entries, {"trusted": true}), `"a.test" removed`)
}

test_other_ports_of_an_allowed_host_stay_denied if {
	index := {"https://a.test:443": 0, "https://a.test:*": 0}
	entry := {"id": 0, "name": "a.test", "level": "deny"}
	contains(_get_text_for_entries(index, [entry], {"level": "read"}), "a.test:*")
}

test_host_that_is_not_a_pattern_has_no_edit if {
	every host in {"*.d.test", `a",b.test`, "$(id).localhost"} {
		_get_text(t.origin(host), {"level": "write"}) == ""
	}
}

test_helpers_for_custom_rules if {
	origin := t.origin("a.test")
	texts := [sites.mend_to_write(origin), sites.mend_to_trust(origin)] with data.site_list as _site_list
	texts == ["`level: write` in the entry \"a.test\"", "`trusted: true` in the entry \"a.test\""]
}
