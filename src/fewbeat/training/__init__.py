"""Everything that needs PyTorch: networks, objectives, the one training loop, and export."""

from fewbeat.errors import require

require("torch", extra="train")
