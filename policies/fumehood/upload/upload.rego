# METADATA
# title: Uploads
# description: >-
#   Evaluated for each file before the page receives it. `fumehood.request` separately evaluates the request
#   that sends it.
# schemas:
#   - input: schema.upload
package fumehood.upload

import data.fumehood.decision as decisions
import data.fumehood.remediation
import data.fumehood.sites

# METADATA
# entrypoint: true
decision := remediation.attach(_combined_decision, site_list_edits)

_combined_decision := decisions.combine(deny, ask, _exempt_ids, {
	"rule": "upload",
	"reason": "the site is at level write",
})

# METADATA
# description: The edits that `mend` describes. `fumehood policy propose` applies them to the site list.
site_list_edits := remediation.plan_edits({{"origin": input.file.origin, "key": "level", "value": "write"} |
	_combined_decision.rule == "upload-held"
})

# METADATA
# description: Denies uploads to a frame that has no origin.
deny contains {"rule": "upload-no-site", "reason": "that frame belongs to no site"} if is_null(input.file.origin)

# METADATA
# description: Requires approval, unless the site is at level write.
ask contains {
	"rule": "upload-held",
	"reason": sprintf("uploads to %s require approval", [sites.name(input.file.origin)]),
} if {
	input.file.origin != null
	sites.of(input.file.origin).level != "write"
}

_exempt_ids := {id | some id in data.fumehood.upload.exempt}
