package fumehood.remediation

_key_order := ["match", "level", "private", "sensitive", "trusted", "evaluate", "position", "resources", "signin"]

# METADATA
# description: Describes `edits`, as the end of the sentence "An operator can allow it with".
format_edits(edits) := concat(", and ", [_format_edit(edit) | some edit in edits])

_format_edit(edit) := sprintf("`%s: %v` in %s", [edit.key, edit.value, _format_entry(edit.entry)]) if {
	edit.operation == "set"
} else := sprintf("%s added to `%s` in %s", [json.marshal(edit.value), edit.key, _format_entry(edit.entry)]) if {
	edit.operation == "append"
} else := sprintf("%s removed from `%s` in %s", [json.marshal(edit.value), edit.key, _format_entry(edit.entry)]) if {
	edit.operation == "remove"
} else := _format_flag_edit(edit) if {
	edit.operation == "flag"
} else := sprintf("this site: - %s", [_format_fields(edit.fields)]) if {
	edit.entry == null
} else := sprintf("a copy of %s that has %s", [_format_entry(edit.entry), _format_fields(edit.fields)])

_format_entry(entry) := sprintf("the entry %s", [json.marshal(entry.name)])

_format_flag_edit(edit) := _format_option(edit.new) if {
	edit.old == null
} else := sprintf("%s removed", [_format_option(edit.old)]) if {
	edit.new == null
} else := sprintf("%s in place of %s", [_format_option(edit.new), _format_option(edit.old)])

# A shell would expand `*` and `[`.
_format_option(flag) := sprintf("--site '%s'", [flag]) if {
	regex.match(`[*\[]`, flag)
} else := sprintf("--site %s", [flag])

_format_fields(fields) := sprintf("{%s}", [concat(", ", pairs)]) if {
	pairs := [sprintf("%s: %s", [key, _format_value(key, fields[key])]) | some key in _key_order]
}

_format_value(key, value) := value if {
	key == "level"
} else := json.marshal(value)
