package fumehood.request

import data.fumehood.sites

# METADATA
# description: Denies a host that has any non-public address, unless its site is marked private.
deny contains {
	"rule": "private-address",
	"reason": sprintf("%s has an address that is not public", [origin]),
} if {
	not site.private
	some address in input.request.addresses
	not address.public
}

# METADATA
# description: Denies requests to a private site from other sites, except as `resources` and `signin` allow.
deny contains {
	"rule": "private-cross-site",
	"reason": sprintf("%s is private, and the request came from another site or an unknown one", [origin]),
} if {
	site.private
	input.request.kind != "connection"
	not _has_only_allowed_initiators
}

_has_only_allowed_initiators if {
	input.request.startedBy != "unknown"
	every initiator in input.request.initiators {
		_is_allowed_initiator(initiator)
	}
}

_is_allowed_initiator(initiator) if sites.same(initiator, input.request)

_is_allowed_initiator(initiator) if {
	site.grant
	sites.of(initiator).grant
}

_is_allowed_initiator(initiator) if {
	not write
	lends(initiator)
}

_is_allowed_initiator(initiator) if sites.covers(site.signin, initiator)

_is_allowed_initiator(initiator) if sites.covers(sites.of(initiator).signin, input.request)
