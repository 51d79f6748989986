# The site list of every replica. See docs/policy.md.
default: deny
sites: []
