package fumehood.request

# METADATA
# description: Denies service workers, which could send requests after their site's pages have closed.
deny contains {"rule": "service-worker", "reason": "service workers are not allowed"} if input.request.serviceWorker
