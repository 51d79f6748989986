# METADATA
# title: Downloads
# description: Evaluated when the agent reads a file in quarantine, or requests its release.
# schemas:
#   - input: schema.download
package fumehood.download

import data.fumehood.decision as decisions
import data.fumehood.remediation
import data.fumehood.sites

# METADATA
# entrypoint: true
decision := remediation.attach(_combined_decision, site_list_edits)

_combined_decision := decisions.combine(deny, ask, _exempt_ids, {"rule": "download", "reason": _allow_reason})

# METADATA
# description: The edits that `mend` describes. `fumehood policy propose` applies them to the site list.
site_list_edits := remediation.plan_edits({{"origin": origin, "key": "level", "value": _required_level} |
	_combined_decision.rule in {"level-deny", "download-held"}
	some origin in _involved_origins
	not sites.of(origin).level in _sufficient_levels
	_has_known_source_or_is_read
})

# METADATA
# description: Denies downloads from a site at level deny.
deny contains {"rule": "level-deny", "reason": sprintf("%s is not an allowed site", [sites.name(origin)])} if {
	some origin in _involved_origins
	sites.of(origin).level == "deny"
}

# METADATA
# description: Requires approval for a release, unless both the page and the file's source are at level write.
# scope: document
ask contains {
	"rule": "download-held",
	"reason": sprintf("downloads from %s require approval", [sites.name(origin)]),
} if {
	not _is_read
	some origin in _involved_origins
	sites.of(origin).level != "write"
}

ask contains {"rule": "download-held", "reason": "the source of this file is unknown"} if {
	not _is_read
	is_null(input.file.source)
}

_is_read if input.operation == "read"

_has_known_source_or_is_read if _is_read

_has_known_source_or_is_read if input.file.source != null

default _required_level := "write"

_required_level := "read" if _is_read

default _sufficient_levels := {"write"}

_sufficient_levels := {"read", "ask", "browse", "write"} if _is_read

default _allow_reason := "the site is at level write"

_allow_reason := "the file is only read" if _is_read

_involved_origins contains input.file.origin if input.file.origin != null

# A source in the `resources` of the page's site inherits that site's level.
_involved_origins contains input.file.source if {
	input.file.source != null
	not _is_source_a_resource
}

_is_source_a_resource if {
	input.file.origin != null
	sites.covers(sites.of(input.file.origin).resources, input.file.source)
}

_exempt_ids := {id | some id in data.fumehood.download.exempt}
