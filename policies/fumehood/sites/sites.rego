# METADATA
# title: Sites
# description: Finds an origin's entry in the site list, which the gateway compiles into `data.site_list`.
package fumehood.sites

# regal ignore:circular-import
import data.fumehood.remediation

# METADATA
# description: The most specific entry for an origin. One that is not listed gets the default level.
# scope: document
of(origin) := entries[0] if {
	entries := [listed(key) | some key in keys(origin)]
	count(entries) > 0
} else := {"level": data.site_list["default"]}

# METADATA
# description: The entry for `key`. A run's own `--site` entries override the bundle's.
# scope: document
listed(key) := entry if {
	entry := input.run.sites[key]
} else := data.site_list.sites[data.site_list.index[key]]

# METADATA
# description: An origin's level. An identity provider is writable, unless an entry denies it by name.
# scope: document
level(origin) := "write" if {
	signs_in(origin)
	not _is_denied_by_name(of(origin))
} else := of(origin).level

_is_denied_by_name(entry) if {
	entry.level == "deny"
	entry.name != "*"
}

# METADATA
# description: Whether any site lists `origin` in its `signin`.
signs_in(origin) if covers(data.site_list.signin, origin)

# METADATA
# description: The keys under which an origin may be listed, the most specific first.
keys(origin) := [concat("", [origin.scheme, "://", host, ":", port]) |
	some host in _list_host_patterns(origin.host)
	some port in [format_int(origin.port, 10), "*"]
]

_list_host_patterns(host) := array.flatten([host, wildcards, "*"]) if {
	labels := split(host, ".")
	wildcards := [concat(".", array.concat(["*"], array.slice(labels, i, count(labels)))) | some i, _ in labels]
}

# METADATA
# description: Whether a set of compiled patterns, such as a site's `resources`, covers an origin.
covers(patterns, origin) if {
	some key in keys(origin)
	patterns[key]
}

# METADATA
# description: Two origins are one site if they are the same origin, or one entry names both.
# scope: document
same(a, b) if name(a) == name(b)

same(a, b) if of(a).id == of(b).id

# METADATA
# description: Formats `origin`, omitting the default port.
# scope: document
name(origin) := concat("", [origin.scheme, "://", origin.host]) if {
	origin.port == {"http": 80, "https": 443}[origin.scheme]
} else := sprintf("%s://%s:%d", [origin.scheme, origin.host, origin.port])

# METADATA
# description: For custom rules. The remediation that gives `origin` the level `required_level`.
mend(origin, required_level, private) := remediation.format_edits(remediation.plan_edits(changes)) if {
	changes := {{"origin": origin, "key": key, "value": value} |
		some key, value in {"level": required_level, "private": private}
		value != false
	}
}

# METADATA
# description: For custom rules. The remediation that raises the site of `origin` to level write.
mend_to_write(origin) := mend(origin, "write", false)

# METADATA
# description: For custom rules. The remediation that lets a labeled token reach `origin`.
mend_to_trust(origin) := remediation.format_edits(remediation.plan_edits({change})) if {
	change := {"origin": origin, "key": "trusted", "value": true}
}
