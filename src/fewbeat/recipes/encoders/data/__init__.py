"""The data and targets from which the shipped encoders are trained."""
