package fumehood.request

import data.fumehood.sites

# METADATA
# description: Whether this is a form that the site's identity provider posts back, which counts as level write.
posts_back if {
	site.signin
	site.level != "deny"
	input.request.navigation
	input.request.method == "POST"
	count(input.request.initiators) > 0
	every initiator in input.request.initiators {
		sites.covers(site.signin, initiator)
	}
}
