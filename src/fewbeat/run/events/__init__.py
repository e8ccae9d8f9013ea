"""Findings that fill only part of a recording: beats, short runs and episodes."""
