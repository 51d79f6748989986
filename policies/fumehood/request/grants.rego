package fumehood.request

import data.fumehood.sites

# Only `level-ask` and `level-browse` read this, so a grant waives no other rule, whatever its id.
_has_write_grant if {
	sites.name(input.grant.origin) == origin
	every token_label in input.token.labels {
		token_label in input.grant.labels
	}
}

default _grant_fields := {}

# `grantLabel` tells the gateway which label the token can gain without ending the grant.
_grant_fields := {
	"rule": "run-grant",
	"reason": sprintf("an approver allowed writes to %s for this run", [origin]),
	"grantLabel": sites.label_of(input.request),
} if {
	_has_write_grant
	write
	level in {"ask", "browse"}
}
