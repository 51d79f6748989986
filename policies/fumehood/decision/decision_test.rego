package fumehood.decision_test

import data.fumehood.decision

test_strictest_outcome_wins if {
	decision.combine({{"rule": "z"}, {"rule": "y"}}, {{"rule": "a"}}, set(), {}).rule == "y"
	decision.combine(set(), {{"rule": "a"}}, set(), {}).decision == "ask"
	decision.combine(set(), set(), set(), {"rule": "r"}) == {"decision": "allow", "rule": "r"}
}

test_denial_without_rule_id_denies if {
	decision.combine({"just words"}, set(), set(), {}).decision == "deny"
}

test_exempt_affects_only_named_rule if {
	decision.combine({{"rule": "a"}}, set(), {"a"}, {}).rule == "exempt"
	decision.combine({{"rule": "a"}}, {{"rule": "b"}}, {"a"}, {}).decision == "ask"
}
