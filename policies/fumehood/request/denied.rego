package fumehood.request

# METADATA
# description: Denies every request to a site at level deny.
deny contains {
	"rule": "level-deny",
	"reason": sprintf("%s is not an allowed site", [origin]),
} if {
	level == "deny"
}
