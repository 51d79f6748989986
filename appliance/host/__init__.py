"""Finds, installs and checks the programs that Fumehood needs on the host."""
