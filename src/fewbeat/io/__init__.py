"""Reading ECG files and label tables, and writing results."""

from fewbeat.io.reading import ReadOptions, read

__all__ = ["ReadOptions", "read"]
