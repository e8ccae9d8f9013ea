"""Beat-SSL and NERULA of `fewbeat.nn`, fed from a corpus."""

from typing import Any

from torch import nn

from fewbeat.nn import NERULA, BeatSSL
from fewbeat.nn.draws import Draws
from fewbeat.nn.layers import RhythmLead
from fewbeat.nn.self_supervised import SelfSupervised, Terms
from fewbeat.training.loop import Batch
from fewbeat.training.objectives.base import Corpus, Objective


class PaperObjective(Objective):
    method: SelfSupervised


class BeatSslObjective(PaperObjective):
    method: BeatSSL

    def __init__(self, network: nn.Module, corpus: Corpus, **settings: Any) -> None:
        super().__init__(network, corpus)
        self.method = BeatSSL(corpus.cache.rate_hz, encoder=network, crop_s=corpus.crop_s, **settings)

    def batch(self, draws: Draws) -> Batch:
        cache = self.corpus.cache
        windows = self.corpus.choose(draws)
        return self.method.views(
            cache.whole(windows), cache.length[windows], self.corpus.annotations[windows], draws
        )

    def forward(self, batch: Batch) -> Terms:
        return self.method.terms(batch)


class NerulaObjective(PaperObjective):
    method: NERULA

    def __init__(self, network: nn.Module, corpus: Corpus, **settings: Any) -> None:
        super().__init__(network, corpus)
        self.method = NERULA(corpus.cache.rate_hz, encoder=network, crop_s=corpus.crop_s, **settings)

    def batch(self, draws: Draws) -> Batch:
        cache = self.corpus.cache
        windows = self.corpus.choose(draws)
        signal = cache.whole(windows)
        one_lead = signal * RhythmLead().choose(signal)[..., None]
        return self.method.views(one_lead, cache.length[windows], draws)

    def forward(self, batch: Batch) -> Terms:
        return self.method.terms(batch)
