"""Tools for writing a policy: checking, testing, explaining, learning and replaying."""
