"""Benchmarks. They are not tests, because timings depend on the machine."""
