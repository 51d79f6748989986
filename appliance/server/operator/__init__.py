"""The operator's API, and the service behind the control socket."""
