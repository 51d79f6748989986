package fumehood.request

# METADATA
# description: A site's `ask` paths require approval for any method that its level would allow.
ask contains {
	"rule": "ask-path",
	"reason": sprintf("%s%s requires approval", [origin, input.request.path]),
} if {
	some pattern in site.ask
	some path in input.request.paths
	regex.match(pattern, path)
}

# METADATA
# description: Whether the request is a write. A request that matches the site's `queries` is a read.
# scope: document
default write := false

write if {
	input.request.write
	not _is_query
}

# Every interpretation of the path, the method and the body must be a query.
_is_query if {
	site.queries
	input.request.graphql != "unsafe"
	input.request.body != "malformed"
	every method in input.request.methods {
		method in {"GET", "POST"}
	}
	every path in input.request.paths {
		some pattern in site.queries
		regex.match(pattern, path)
	}
}

# METADATA
# description: >-
#   For custom rules. Whether any interpretation of the path is `prefix` or below it, regardless of case,
#   `..`, encoded slashes and a trailing slash.
under(prefix) if {
	some path in input.request.paths
	startswith(lower(concat("", [path, "/"])), lower(concat("", [trim_suffix(prefix, "/"), "/"])))
}
