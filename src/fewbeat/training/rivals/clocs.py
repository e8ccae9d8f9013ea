"""CLOCS (Kiyasseh et al. 2021) in its multi-segment form, CMSC: neighbouring stretches are positives."""

import torch

from fewbeat.nn.draws import Draws
from fewbeat.training.loop import Batch
from fewbeat.training.rivals.simclr import SimClr


class Clocs(SimClr):
    def batch(self, draws: Draws) -> Batch:
        cache = self.corpus.cache
        samples = self.corpus.crop_samples
        windows = self.corpus.choose(draws)
        first = cache.starts(windows, 2 * samples, draws.shares())
        # In a window too short for two crops, they overlap as little as they can.
        second = (first + samples).clip(0, (cache.length[windows] - samples).clip(0))
        return {"views": torch.stack([cache.crops(windows, at, samples) for at in (first, second)], dim=1)}
