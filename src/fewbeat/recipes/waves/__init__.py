"""How the beat detector, the beat classifier and the delineator are made."""
