"""Beats, waves and long recordings against reference marks."""
