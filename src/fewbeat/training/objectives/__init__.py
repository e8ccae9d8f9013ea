"""What the loop minimises: the base of every self-supervised objective, and the two papers' own."""
