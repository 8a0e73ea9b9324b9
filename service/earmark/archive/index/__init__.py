"""From a listing to stored recordings: scan, run, follow moves, prune."""
