package fumehood.request

import data.fumehood.sites

# METADATA
# description: Denies writes to a site at level read.
deny contains {
	"rule": "level-read",
	"reason": sprintf("%s is read-only", [origin]),
	"mend": _write_remediation,
} if {
	write
	level == "read"
	not _is_write_dropped
}

# METADATA
# description: Denies beacons and third-party writes without requesting approval.
deny contains {
	"rule": "write-dropped",
	"reason": sprintf("beacons and other sites' writes to %s are dropped", [origin]),
	"mend": _write_remediation,
} if {
	_is_write_dropped
}

# METADATA
# description: At level ask, every write requires approval.
ask contains {
	"rule": "level-ask",
	"reason": sprintf("writes to %s require approval", [origin]),
	"mend": _write_remediation,
} if {
	write
	level == "ask"
	not _has_write_grant
}

# METADATA
# description: At level browse, only writes from scripts are allowed, until the agent gives the site input.
ask contains {
	"rule": "level-browse",
	"reason": sprintf("%s is at level browse, so forms and writes after input require approval", [origin]),
	"mend": _write_remediation,
} if {
	write
	level == "browse"
	_may_contain_agent_data
	not _has_write_grant
}

_write_remediation := sites.mend_to_write(input.request)

_may_contain_agent_data if input.request.navigation

_may_contain_agent_data if sites.labelled

_may_contain_agent_data if {
	some input_origin in input.run.inputs
	some request_origin in array.concat([input.request], input.request.initiators)
	_is_same_party(input_origin, request_origin)
}

_is_write_dropped if {
	write
	not level in {"deny", "write"}
	not _is_first_party_write
}

_is_first_party_write if {
	not input.request.beacon
	input.request.startedBy != "unknown"
	every initiator in input.request.initiators {
		_is_same_party(initiator, input.request)
	}
}

_is_same_party(a, b) if a.domain == b.domain

# A wildcard entry can cover unrelated owners, so only the origins that an entry names are one party.
_is_same_party(a, b) if {
	some key in sites.keys(a)
	not contains(key, "//*")
	sites.listed(key).id == sites.of(b).id
}
