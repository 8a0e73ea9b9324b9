"""`earmark evaluate`: how well a bundle does on labelled audio."""
