"""What a new file takes over from its source besides sound and picture."""
