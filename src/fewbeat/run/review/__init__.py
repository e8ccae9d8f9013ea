"""What a review adds to a run: answers and audits, and the order in which to ask."""
