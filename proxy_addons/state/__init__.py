"""The state of runs and flows, which the addons and the patches share."""
