"""STCP-Net: its network, episodes and training. Prototypes and BDcross are in `heads/prototypes.py`."""
