package fumehood.upload_test

import data.fumehood.testing_test as t
import data.fumehood.upload

_get_outcome(origin) := result.decision if {
	result := upload.decision with input as {"file": {"origin": origin}} with data.site_list as t.site_list
}

test_upload_requires_level_write if {
	_get_outcome(t.origin("erp.test")) == "allow"
	_get_outcome(t.origin("www.browse.test")) == "ask"
	_get_outcome(null) == "deny"
}
