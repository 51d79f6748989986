"""Policy inputs and decisions, the site list, and the OPA process that evaluates them."""

from appliance.core import lazy_imports

# `opa_client/__init__.py` would also import the synchronous client, and with it `requests`.
lazy_imports.defer_package_init("opa_client")
