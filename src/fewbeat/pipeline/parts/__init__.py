"""The parts of a model. Each judges one kind of unit: classes of windows, classes of beats, or a quantity."""
