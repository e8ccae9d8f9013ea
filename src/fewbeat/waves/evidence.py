"""What a network sees in each lead, and how the leads are weighed against each other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.signal.peaks import moving_sum
from fewbeat.waves.blocks import RATE_HZ, Block
from fewbeat.waves.picking import pick_beats

# A levelled lead (1, 1, samples) to logits (1, 5, samples): beat; then baseline, P, QRS and T.
Network = Callable[[Floats], Floats]

BEAT_SPREAD_S = 0.025  # a network marks a beat with a bell curve this wide
_STRIDE = 16
_BEAT_MASS = BEAT_SPREAD_S * RATE_HZ * np.sqrt(2 * np.pi)
_BEAT_REACH = round(0.06 * RATE_HZ)
_CLARITY_REACH = 2 * RATE_HZ


@dataclass(frozen=True)
class Evidence:
    """Some leads of one block. Arrays are (leads, samples) at RATE_HZ, unless noted."""

    signal: Floats
    silent: Bools  # (samples,) where no lead has a signal
    beat: Floats  # about 1 at a sure beat
    weight: Floats  # near 1 where a lead's beats stand out, near 0 in noise
    wave_logits: Floats  # (leads, 4, samples)

    @classmethod
    def gather(cls, block: Block, rows: list[int], network: Network) -> Self:
        signal, dead = block.view(rows)
        count = signal.shape[1]
        padded = np.zeros((len(rows), 1, 1, count + -count % _STRIDE), np.float32)
        padded[:, 0, 0, :count] = signal
        logits = np.concatenate([network(lead) for lead in padded])[..., :count]
        bell = ~dead / (1 + np.exp(-logits[:, 0].clip(-20, 20)))
        beat = moving_sum(moving_sum(bell, _BEAT_REACH), 1) / (3 * _BEAT_MASS)
        # Sure beats are tall, narrow bells; doubt spreads the same mass thinly.
        squares, mass = moving_sum(np.stack([bell**2, bell]), _CLARITY_REACH)
        clarity = np.sqrt(2) * squares / (mass + 0.1 * _BEAT_MASS)
        return cls(
            signal=signal,
            silent=np.logical_and.reduce(dead),
            beat=beat + 0.01 * bell,
            weight=~dead * (clarity**4 + 1e-6),
            wave_logits=logits[:, 1:],
        )

    def fuse(self, values: Floats, favour: Floats | float = 1.0) -> Floats:
        """The mean over leads of (leads, ..., samples), by their weight times `favour`."""
        weight = self.weight * favour
        shares = weight / np.maximum(weight.sum(axis=0), 1e-12)
        fused: Floats = np.einsum("l...t,lt->...t", values, shares.astype(values.dtype))
        return fused

    def beats(self) -> Ints:
        """The sample in the middle of each QRS complex."""
        return pick_beats(self.fuse(self.beat))

    def cues(self, positions: Ints) -> Floats:
        """(positions, leads, 2): each lead's score of a beat there, and its clarity, both up to 1."""
        clarity = self.weight[:, positions] ** 0.25
        return np.stack([self.beat[:, positions].T, clarity.T], axis=2).astype(np.float32)

    def clearest(self, positions: Ints) -> Ints:
        """The lead to read at each position: the first that is not much worse than the best."""
        weight = self.weight[:, positions]
        first: Ints = (weight >= 0.2 * weight.max(axis=0)).argmax(axis=0)
        return first
