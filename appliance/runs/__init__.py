"""A run's state and services, and the registry of open runs."""
