"""How the encoders `base` and `ssl` are made."""
