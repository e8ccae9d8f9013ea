"""What the self-supervised objectives share: their data, and their two halves."""

from dataclasses import dataclass
from typing import cast

from torch import Tensor, nn

from fewbeat.core.arrays import Ints
from fewbeat.nn.draws import Draws
from fewbeat.nn.layers import Backbone
from fewbeat.nn.self_supervised import encode_views
from fewbeat.training.annotations import AnnotatedWindows
from fewbeat.training.cache import WindowCache
from fewbeat.training.loop import Batch


@dataclass(frozen=True)
class Corpus:
    """The windows of a cache that a run may see. It holds no label, so no objective can use one."""

    cache: WindowCache
    windows: Ints
    crop_samples: int
    annotated: AnnotatedWindows | None = None

    @property
    def annotations(self) -> AnnotatedWindows:
        assert self.annotated is not None, "the method must set needs_beats"
        return self.annotated

    @property
    def crop_s(self) -> float:
        return self.crop_samples / self.cache.rate_hz

    def samples(self, seconds: float) -> int:
        return max(1, round(seconds * self.cache.rate_hz))

    def choose(self, draws: Draws) -> Ints:
        return self.windows[draws.choose(len(self.windows))]

    def crop(self, windows: Ints, draws: Draws) -> Tensor:
        """A crop at a random place in each window."""
        starts = self.cache.starts(windows, self.crop_samples, draws.shares())
        return self.cache.crops(windows, starts, self.crop_samples)


class Objective(nn.Module):
    """A method: `batch` makes its views without the network, and `forward` gives `loss` and other metrics."""

    def __init__(self, network: nn.Module, corpus: Corpus) -> None:
        super().__init__()
        self.network, self.corpus = network, corpus

    @property
    def encoder(self) -> Backbone:
        return cast(Backbone, self.network)

    def batch(self, draws: Draws) -> Batch:
        raise NotImplementedError

    def encode(self, views: Tensor) -> tuple[Tensor, Tensor]:
        return encode_views(self.encoder, views)
