"""Earmark's offline trainer. Its interface is the command `earmark train`."""
