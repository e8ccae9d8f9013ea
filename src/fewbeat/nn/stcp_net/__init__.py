"""STCP-Net: its feature extractor and its loss."""
