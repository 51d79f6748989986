# METADATA
# title: Test helpers
# description: A compiled site list, and functions that build inputs. Custom tests can use them.
package fumehood.testing_test

_sites := {
	"https://deny.test:443": {"level": "deny"},
	"https://read.test:443": {"level": "read", "resources": {"https://cdn.test:443": true, "https://deny.test:443": true}},
	"https://ask.test:443": {"level": "ask"},
	"https://*.browse.test:443": {"level": "browse"},
	"https://write.browse.test:443": {"level": "write", "evaluate": true, "position": true},
	"http://plain.test:8080": {"level": "write"},
	"https://erp.test:443": {"level": "write", "private": true, "resources": {"https://wiki.test:443": true}},
	"https://hr.test:443": {
		"level": "read", "private": true, "sensitive": true,
		"resources": {"https://cdn.test:443": true},
		"signin": _signin,
		"queries": ["^/search$"], "ask": ["^/pay$"],
	},
	"https://shop.test:443": {"level": "write", "signin": _shop_signin},
	"https://sso.test:443": {"level": "read", "private": true},
	"https://docs.test:443": {"level": "browse", "trusted": true},
	"https://wiki.test:443": {"level": "write", "private": true},
	"https://localhost:*": {"level": "write", "private": true, "grant": true},
	"https://127.0.0.1:*": {"level": "write", "private": true, "grant": true},
}

_signin := {"https://id.test:443": true, "https://sso.test:443": true, "https://deny.test:443": true}

_shop_signin := {"https://login.test:443": true}

_keys := sort(object.keys(_sites))

site_list := {
	"default": "deny",
	"index": object.union({key: id | some id, key in _keys}, {"https://ask-api.test:443": _ask_id}),
	"sites": [object.union(_sites[key], {"id": id, "name": key}) | some id, key in _keys],
	"resources": {"https://cdn.test:443": true},
	"signin": object.union(_signin, _shop_signin),
	"signin_for_labels": _signin,
	"signin_of": {"https://shop.test:443": _shop_signin},
}

_ask_id := id if {
	some id, key in _keys
	key == "https://ask.test:443"
}

origin(host) := {"scheme": "https", "host": host, "port": 443, "domain": _get_domain(split(host, "."))}

_get_domain(labels) := concat(".", array.slice(labels, count(labels) - 2, count(labels)))

# Builds the input for a request to `host` from its own page, merged with `changes`.
request(host, changes) := {
	"token": {"name": "local", "labels": []},
	"run": {"inputs": []},
	"request": object.union_n([origin(host), _default_request, {"initiators": [origin(host)]}, changes]),
}

labelled(policy_input) := object.union(policy_input, {"token": {"name": "local", "labels": ["hr.test"]}})

at(path) := {"path": path, "paths": [path]}

from(host) := {"initiators": [origin(host)]}

_default_request := {
	"kind": "request",
	"method": "GET",
	"methods": ["GET"],
	"path": "/",
	"paths": ["/"],
	"body": "none",
	"fields": {},
	"values": [],
	"graphql": "none",
	"write": false,
	"navigation": false,
	"beacon": false,
	"addresses": [{"public": true}],
	"startedBy": "page",
}
