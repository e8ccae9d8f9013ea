"""`fewbeat review`: look, label and re-rank on a local page."""
