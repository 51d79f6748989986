# METADATA
# title: Remediation
# description: >-
#   Converts changes, which are settings that origins need, to edits of the site list and the `--site` flags.
#   A change is `{"origin", "key", "value"}`. It adds `value` to `match`, `resources` or `signin`, removes it
#   from `ask`, and sets any other key.
package fumehood.remediation

import data.fumehood.sites

_appended_keys := {"match", "resources", "signin"}

_grant_settings := {"private": true, "evaluate": true, "position": true}

# METADATA
# description: Sets the `mend` of `decision` to a description of `edits`, unless there are none.
# scope: document
attach(decision, edits) := decision if {
	count(edits) == 0
} else := object.union(decision, {"mend": format_edits(edits)})

# METADATA
# description: The edits that make `changes`. Empty if one of their origins cannot be written as a pattern.
# scope: document
plan_edits(changes) := array.concat(edits, _list_port_denials(edits)) if {
	every change in changes {
		is_listable(change.origin)
	}
	edits := [edit |
		some target in {_find_target(change.origin) | some change in changes}
		some edit in _list_target_edits(target, {change | some change in changes; _find_target(change.origin) == target})
	]
} else := []

# METADATA
# description: A page chooses the host, and a URL's host can contain `*`, quotes and shell syntax.
is_listable(origin) if regex.match(`^([a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])$`, origin.host)

# METADATA
# description: Whether a change to `origin` adds an entry or a flag for it.
is_unlisted(origin) if _find_target(origin).kind == "new"

# METADATA
# description: Whether a `--site` flag for `origin` is a grant.
is_loopback(origin) if regex.match(`^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])$`, origin.host)

# The entry that applies is edited, because a more specific one would drop its `ask` paths and its other keys.
_find_target(origin) := {"kind": "new", "entry": entry, "origin": origin_fields} if {
	entry := sites.of(origin)
	_needs_own_entry(entry, origin)
	origin_fields := object.filter(origin, {"scheme", "host", "port"})
} else := {"kind": "flag", "entry": entry, "key": key, "overridden": _find_overridden(key)} if {
	entry := sites.of(origin)
	_is_flag(entry)
	key := _find_key(origin)
} else := {"kind": "entry", "entry": sites.of(origin)}

_find_key(origin) := [key | some key in sites.keys(origin); sites.listed(key)][0]

_needs_own_entry(entry, _) if not "id" in object.keys(entry)

# `*` and a deny list are not one site, so editing them would also allow unrelated origins.
_needs_own_entry(_, origin) if contains(_find_key(origin), "//*:")

_needs_own_entry(entry, _) if {
	some pattern in entry.match
	regex.match(`^(https?://)?\*(:|$)`, pattern)
}

_needs_own_entry(entry, origin) if {
	entry.level == "deny"
	contains(_find_key(origin), "*")
}

_needs_own_entry(entry, _) if {
	entry.level == "deny"
	entry.match
}

_is_flag(entry) if entry.flag

_is_flag(entry) if entry.id < 0

# The file's entry that applies to `key` once the flag is removed.
_find_overridden(key) := entry if {
	entry := data.site_list.sites[data.site_list.overridden[key]]
} else := entry if {
	entry := data.site_list.sites[data.site_list.index[key]]
	not _is_flag(entry)
} else := null

_list_target_edits(target, changes) := _list_entry_edits(target.entry, _get_settings(changes), changes) if {
	target.kind == "entry"
} else := _list_flag_edits(target, changes) if {
	target.kind == "flag"
} else := _list_new_entry_edits(target, changes)

# If two changes set `level`, write is the one that satisfies both.
_get_settings(changes) := {key: max(_get_values(changes, key)) |
	some key in (({change.key | some change in changes} - _appended_keys) - {"ask"})
}

_get_values(changes, key) := {change.value | some change in changes; change.key == key}

_list_entry_edits(entry, settings, changes) := array.flatten([set_edits, append_edits, remove_edits]) if {
	set_edits := [_make_entry_edit("set", entry, key, value) |
		some key, value in settings
		object.get(entry, key, false) != value
	]
	append_edits := [_make_entry_edit("append", entry, key, value) |
		some key in _appended_keys
		some value in _get_values(changes, key)
	]
	remove_edits := [_make_entry_edit("remove", entry, "ask", value) | some value in _get_values(changes, "ask")]
}

_make_entry_edit(operation, entry, key, value) := {
	"operation": operation,
	"entry": object.filter(entry, {"id", "name"}),
	"key": key,
	"value": value,
}

# A flag has only a level and overrides the file, so any other key requires moving the site to the file.
_list_flag_edits(target, changes) := [{"operation": "flag", "old": old_flag, "new": new_flag}] if {
	{change.key | some change in changes} == {"level"}
	old_flag := _format_flag(target.entry.name, target.entry.level)
	new_flag := _format_flag(target.entry.name, _get_settings(changes).level)
} else := array.concat([removal], _list_moved_flag_edits(target, settings, changes)) if {
	removal := {"operation": "flag", "old": _format_flag(target.entry.name, target.entry.level), "new": null}
	settings := object.union(
		object.filter(target.entry, {"level", "private", "evaluate", "position"}),
		_get_settings(changes),
	)
}

# The flag's settings must not reach the other patterns of the entry that it overrides.
_list_moved_flag_edits(target, settings, changes) := array.concat(removals, [addition]) if {
	target.overridden.match
	removals := _list_pattern_removals(target.overridden, _get_exact_patterns(target.key) | {target.entry.name})
	addition := _make_addition(target.entry.name, settings, changes, _find_template(target.overridden))
} else := _list_entry_edits(target.overridden, settings, changes) if {
	target.overridden != null
} else := [_make_addition(target.entry.name, object.union({"sensitive": false}, settings), changes, null)] if {
	target.entry.grant
} else := [_make_addition(target.entry.name, settings, changes, null)]

_list_new_entry_edits(target, changes) := [{"operation": "flag", "old": null, "new": flag}] if {
	is_loopback(target.origin)
	_find_template(target.entry) == null
	every change in changes {
		change.key in (object.keys(_grant_settings) | {"level"})
	}
	flag := _format_flag(sites.name(target.origin), _get_new_settings(target, changes).level)
} else := array.concat(removals, [addition]) if {
	origin := target.origin
	removals := _list_pattern_removals(target.entry, _get_exact_patterns(sites.keys(origin)[0]))
	addition := _make_addition(
		sites.name(origin), _get_new_settings(target, changes),
		changes, _find_template(target.entry),
	)
}

# The patterns that would conflict with a new entry for the index key `key`, or override it.
_get_exact_patterns(key) := {key, split(key, "://")[1], regex.replace(key, `^(https:.*):443$|^(http:.*):80$`, "$1$2")}

_list_pattern_removals(entry, patterns) := [_make_entry_edit("remove", entry, "match", pattern) |
	some pattern in object.get(entry, "match", [])
	pattern in patterns
]

# A denied pattern without a port denies every port. Once `edits` allow it, the other ports need their own entry.
_list_port_denials(edits) := [_make_addition(all_ports, {"level": "deny"}, set(), null) |
	some edit in edits
	entry := data.site_list.sites[edit.entry.id]
	entry.level == "deny"
	pattern := _get_allowed_pattern(edit)
	all_ports := concat(":", [pattern, "*"])
	not all_ports in object.get(entry, "match", [])
	_is_only_denial_of_other_ports(entry, pattern)
]

_get_allowed_pattern(edit) := edit.value if {
	[edit.operation, edit.key] == ["remove", "match"]
} else := edit.entry.name if {
	[edit.operation, edit.key] == ["set", "level"]
}

_is_only_denial_of_other_ports(entry, pattern) if {
	not regex.match(`(:\d+|\*)$`, pattern)
	some scheme in {"http", "https"}

	# No pattern has port 0.
	origin := {"scheme": scheme, "host": regex.replace(pattern, `^https?://`, ""), "port": 0}
	sites.of(origin).id == entry.id
	levels := [other.level | some key in sites.keys(origin); other := sites.listed(key); other.id != entry.id]
	array.concat(levels, [data.site_list["default"]])[0] != "deny"
}

# A new entry keeps the origin's level, except that a denied or private origin starts at read.
_get_new_settings(target, changes) := object.union({"level": "read", "private": true}, _get_settings(changes)) if {
	is_loopback(target.origin)
} else := object.union({"level": "read"}, _get_settings(changes)) if {
	true in {target.entry.level == "deny", count(_get_values(changes, "private")) > 0}
} else := object.union({"level": target.entry.level}, _get_settings(changes))

# The entry whose other keys a new entry must repeat.
_find_template(entry) := object.filter(entry, {"id", "name"}) if {
	not _is_flag(entry)
	count(object.keys(entry) - {"id", "name", "level", "match"}) > 0
} else := null

_make_addition(pattern, settings, changes, template) := {"operation": "add", "fields": fields, "entry": template} if {
	lists := {key: sort(_get_values(changes, key)) |
		some key in {"resources", "signin"}
		count(_get_values(changes, key)) > 0
	}
	fields := object.union_n([settings, lists, {"match": _get_match(pattern, _get_values(changes, "match"))}])
}

_get_match(pattern, other_patterns) := pattern if {
	count(other_patterns) == 0
} else := array.concat([pattern], sort(other_patterns))

_format_flag(pattern, level) := concat("=", [pattern, level])
