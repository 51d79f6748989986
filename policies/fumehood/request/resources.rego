package fumehood.request

import data.fumehood.sites

# METADATA
# description: >-
#   Whether the request reads one of its initiator's `resources` that the default level would deny. This does
#   not allow navigation to the host, and does not override an entry that denies it by name.
borrowed if {
	site == {"level": "deny"}
	sites.level(input.request) == "deny"
	not input.request.navigation
	some initiator in input.request.initiators
	lends(initiator)
}

# METADATA
# description: Whether the site of `initiator` lists the destination in its `resources`.
lends(initiator) if {
	initiator_site := sites.of(initiator)
	initiator_site.level != "deny"
	sites.covers(initiator_site.resources, input.request)
}
