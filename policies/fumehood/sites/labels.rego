package fumehood.sites

# METADATA
# description: Whether the token has read a sensitive site.
labelled if count(input.token.labels) > 0

# METADATA
# description: Whether a labeled token can reach `origin`.
# scope: document
open_to_labels(origin) if of(origin).sensitive

open_to_labels(origin) if of(origin).trusted

open_to_labels(origin) if covers(data.site_list.signin_for_labels, origin)

open_to_labels(origin) if {
	every label in input.token.labels {
		_is_label_for_origin(label, origin)
	}
}

# A site and its identity provider count as one site.
_is_label_for_origin(label, origin) if label == label_of(origin)

_is_label_for_origin(label, origin) if of(origin).signin[label]

_is_label_for_origin(label, origin) if covers(data.site_list.signin_of[label], origin)

# METADATA
# description: The label for the site of `origin`. The entry `*` does not count as a site.
label_of(origin) := of(origin).name if {
	of(origin).sensitive
} else := provider[0] if {
	provider := [key | some key in keys(origin); data.site_list.signin[key]]
	count(provider) > 0
} else := of(origin).name if {
	of(origin).name != "*"
} else := name(origin)

# METADATA
# description: Whether an approver can let a labeled token navigate to `origin`, which its labels close.
can_approve_navigation(origin) if {
	not open_to_labels(origin)
	not of(origin).private
	level(origin) != "deny"
}

# METADATA
# description: Whether the token is labeled with an identity provider of the site of `origin`.
signed_in(origin) if {
	some label in input.token.labels
	of(origin).signin[label]
}

# METADATA
# description: The reason for denying a labeled token access to `origin`.
why_closed(origin) := sprintf("this token has read %s, so it may not reach %s", [label_list, name(origin)]) if {
	label_list := concat(", ", input.token.labels)
}
