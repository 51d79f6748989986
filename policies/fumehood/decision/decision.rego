# METADATA
# title: Decision
# description: Deny overrides ask, and ask overrides allow. Ties go to the alphabetically first rule id.
package fumehood.decision

# METADATA
# description: Combines a package's `deny` and `ask` sets into one decision, ignoring the ids in `exempt`.
# scope: document
combine(deny, ask, exempt, allow) := _select_first(denials, "deny") if {
	denials := _filter_findings(deny, exempt)
	count(denials) > 0
} else := object.union(_select_first(approvals, "ask"), object.filter(allow, {"label"})) if {
	approvals := _filter_findings(ask, exempt)
	count(approvals) > 0
} else := object.union(allow, {"decision": "allow", "rule": "exempt", "reason": reason}) if {
	count(deny | ask) > 0
	reason := sprintf("the rule %s is exempted", [_select_first(_filter_findings(deny | ask, set()), "").rule])
} else := object.union(allow, {"decision": "allow"})

_filter_findings(findings, exempt) := {[finding.rule, finding] |
	some raw_finding in findings
	finding := _normalize_finding(raw_finding)
	not finding.rule in exempt
}

_select_first(findings, outcome) := object.union(min(findings)[1], {"decision": outcome})

# A malformed finding must still apply, so its missing fields get default values.
_normalize_finding(finding) := object.union({"rule": "unnamed", "reason": "a rule restricts it"}, finding) if {
	is_object(finding)
} else := {"rule": "unnamed", "reason": sprintf("%v", [finding])}
