"""Cuts as an editor's timeline, whose clips point at the source."""
