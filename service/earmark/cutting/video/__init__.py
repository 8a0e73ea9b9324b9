"""Cuts that keep the picture."""
