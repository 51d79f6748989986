package fumehood.request

import data.fumehood.sites

# METADATA
# description: >-
#   The scheme and the initiator of a tunnel are unknown, and opening it sends no data. It is therefore
#   allowed if any request in it could be allowed, and each request is then evaluated separately.
# scope: document
default tunnel_level := "deny"

tunnel_level := site.level if {
	site.level != "deny"
} else := "read" if {
	some scheme in {"https", "http"}
	_is_reachable(object.union(input.request, {"scheme": scheme}))
}

_is_reachable(target) if {
	entry := sites.of(target)
	entry.level != "deny"
	"id" in object.keys(entry)
}

_is_reachable(target) if {
	sites.signs_in(target)
	sites.level(target) != "deny"
}

_is_reachable(target) if {
	not "id" in object.keys(sites.of(target))
	sites.covers(data.site_list.resources, target)
}
