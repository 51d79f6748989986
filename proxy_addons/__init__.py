"""The proxy process: mitmproxy and its addons, grouped by the stage of a request that they handle."""

from proxy_addons.patches import addon_imports

addon_imports.defer_builtin_addons()
