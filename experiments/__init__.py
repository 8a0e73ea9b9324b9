"""The two talks, reproduced. `python -m experiments CORPUS` rewrites docs/talks.md's tables."""
