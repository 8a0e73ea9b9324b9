"""What people have said about recordings: its history, and how it follows the sound."""
