"""The papers' networks and losses as plain PyTorch. Tensors are (batch, leads, samples) in mV."""

from fewbeat.core.errors import require

require("torch", extra="train")

from fewbeat.nn.encoders import save_encoder as save_encoder
