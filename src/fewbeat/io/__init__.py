"""Reading ECG files and label tables, and writing results."""

from fewbeat.io.reading import ReadKeywords, ReadOptions, read

__all__ = ["ReadKeywords", "ReadOptions", "read"]
