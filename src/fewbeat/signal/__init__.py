"""Filtering, resampling, lead algebra and signal quality."""
