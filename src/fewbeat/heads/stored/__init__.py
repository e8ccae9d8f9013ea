"""The heads of models with format version 2 or 3. Nothing fits them, but they predict what they did.

The numbers in this package are part of those formats, and must not change.
"""
