"""The main job on whole folders: its accuracy, its review loop and its intervals."""
