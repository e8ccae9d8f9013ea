"""Everything that needs PyTorch: networks, objectives, the one training loop, and export."""

from fewbeat.core.errors import require

require("torch", extra="train")
