package fumehood.sites_test

import data.fumehood.sites
import data.fumehood.testing_test as t

_get_level(host) := level if {
	level := sites.of(t.origin(host)).level with data.site_list as t.site_list
}

test_most_specific_entry_wins if {
	_get_level("write.browse.test") == "write"
	_get_level("a.write.browse.test") == "browse"
}

test_wildcard_matches_only_its_domain if {
	_get_level("browse.test") == "browse"
	_get_level("notbrowse.test") == "deny"
	_get_level("browse.test.evil.test") == "deny"
}

_get_remediation(origin, level, private) := text if {
	text := sites.mend(origin, level, private) with data.site_list as {"default": "browse"}
}

test_remediation_depends_on_origin if {
	loopback := object.union(t.origin("localhost"), {"port": 3000})
	_get_remediation(loopback, "read", true) == "--site https://localhost:3000=read"
	_get_remediation(t.origin("a.test"), "write", false) == `this site: - {match: "https://a.test", level: write}`
	endswith(_get_remediation(t.origin("127.evil.test"), "read", true), "level: read, private: true}")
}

test_run_entry_overrides_bundle if {
	run_input := {"run": {"sites": {"https://read.test:443": {"level": "write"}}}}
	sites.of(t.origin("read.test")).level == "write" with input as run_input with data.site_list as t.site_list
}
