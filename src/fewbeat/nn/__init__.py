"""The papers' networks and losses as plain PyTorch. Tensors are (batch, leads, samples) in mV."""

from fewbeat.core.errors import require

require("torch", extra="train")

from fewbeat.nn.beat_ssl.method import BeatSSL as BeatSSL
from fewbeat.nn.encoders import save_encoder as save_encoder
from fewbeat.nn.nerula.method import NERULA as NERULA
from fewbeat.nn.stcp_net.loss import bdcross as bdcross
from fewbeat.nn.stcp_net.loss import prototypical_loss as prototypical_loss
from fewbeat.nn.stcp_net.network import STCPNet as STCPNet
from fewbeat.nn.views import VcgViews as VcgViews
