"""Analyses in child processes: they use every core, and a crash or hang costs only one file."""
