"""What made the shipped bundle's corpus."""
