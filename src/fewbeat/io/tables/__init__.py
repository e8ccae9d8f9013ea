"""Tables of samples with a column for each lead: their layout, titles, cells and timestamps."""
