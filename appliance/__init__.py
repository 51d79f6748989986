"""Fumehood's tool server."""

import gc

# Startup allocates about 100,000 long-lived objects, which the default threshold would scan repeatedly. The
# last threshold makes full collections more frequent, so that thousands of closed runs do not accumulate.
gc.set_threshold(20_000, 10, 1)
