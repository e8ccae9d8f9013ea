"""How each shipped model is made: `fewbeat rebuild NAME -o DIR`."""
