"""Questions to the archive: searches for recordings and for segments, and reports."""
