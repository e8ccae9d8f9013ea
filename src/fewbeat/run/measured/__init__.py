"""A run in measurements: where the user says to look, and how each class differs from the folder."""
