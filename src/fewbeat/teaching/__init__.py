"""The main job and its saved run."""
