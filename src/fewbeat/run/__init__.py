"""A run as data: its labels, model, predictions, answers, audits and estimates."""
