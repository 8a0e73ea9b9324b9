"""Where recordings lie: listing them, naming them, opening them and knowing them again."""
