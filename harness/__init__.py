"""Clients, fixture servers and process helpers that the tests and the benchmarks share."""
