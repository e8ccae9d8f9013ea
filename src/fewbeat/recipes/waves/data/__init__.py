"""What the beat detector, the beat classifier and the delineator are trained on."""
