# METADATA
# title: Requests
# description: >-
#   Evaluated for every connection, request, redirect hop and WebSocket. The other files of this package add
#   to `deny` or `ask`. A host name is evaluated without addresses before it is resolved.
# schemas:
#   - input: schema.request
package fumehood.request

import data.fumehood.decision as decisions
import data.fumehood.sites

# METADATA
# entrypoint: true
decision := decisions.combine(deny, ask, _exempt_ids, object.union(_level_fields, _grant_fields))

_level_fields := {
	"rule": concat("-", ["level", level]),
	"reason": sprintf("%s is at level %s", [origin, level]),
	"label": label,
}

# METADATA
# description: The destination's entry in the site list.
site := sites.of(input.request)

# METADATA
# description: The destination's origin, as text.
origin := sites.name(input.request)

# METADATA
# description: The effective level. The run of `fumehood login` can write to any site that is not denied.
# scope: document
level := tunnel_level if {
	input.request.kind == "connection"
} else := "write" if {
	posts_back
} else := "write" if {
	input.run.byOperator
	sites.level(input.request) != "deny"
} else := "read" if {
	borrowed
} else := sites.level(input.request)

_exempt_ids := {id | some id in data.fumehood.request.exempt}
