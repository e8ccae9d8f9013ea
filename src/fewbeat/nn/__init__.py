"""The papers' networks and losses as plain PyTorch. Tensors are (batch, leads, samples) in mV."""

from fewbeat.core.errors import require

require("torch", extra="train")

from fewbeat.nn.beat_ssl.method import BeatSSL as BeatSSL
from fewbeat.nn.encoders import save_encoder as save_encoder
from fewbeat.nn.nerula.method import NERULA as NERULA
from fewbeat.nn.views import VcgViews as VcgViews
