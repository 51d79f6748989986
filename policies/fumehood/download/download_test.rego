package fumehood.download_test

import data.fumehood.download
import data.fumehood.testing_test as t

_get_outcome(origin, source) := result.decision if {
	file := {"origin": origin, "source": source}
	result := download.decision with input as {"file": file} with data.site_list as t.site_list
}

test_page_and_source_must_be_writable if {
	_get_outcome(t.origin("erp.test"), t.origin("erp.test")) == "allow"
	_get_outcome(t.origin("erp.test"), t.origin("read.test")) == "ask"
	_get_outcome(t.origin("read.test"), t.origin("erp.test")) == "ask"
	_get_outcome(t.origin("erp.test"), null) == "ask"
}

test_read_needs_no_approval_but_can_be_denied if {
	every host, expected in {"read.test": "allow", "cdn.test": "deny"} {
		query := {"file": {"origin": t.origin("erp.test"), "source": t.origin(host)}, "operation": "read"}
		result := download.decision with input as query with data.site_list as t.site_list
		result.decision == expected
	}
}

test_resource_inherits_site_level if {
	_get_outcome(t.origin("read.test"), t.origin("cdn.test")) == "ask"
	_get_outcome(t.origin("erp.test"), t.origin("cdn.test")) == "deny"
}
