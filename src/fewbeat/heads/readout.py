"""PTB-XL's statements, read from `base`'s embedding by a calibrated linear layer for each set of leads."""

import math
from collections.abc import Collection, Mapping
from itertools import compress
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.card import SHIPPED, Card
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import LIMB_LEADS, STANDARD_LEADS
from fewbeat.heads.calibration import sigmoid
from fewbeat.heads.statements import ALL_LEADS, STATEMENTS, has_leads

LAYERS_FILE = "layers.safetensors"
LEAD_SETS = ("twelve", "limb", "several", "one")
LIKELY = 0.5  # the probability from which a statement is counted
_FARTHEST = 6.0  # standard deviations, so that one wild feature cannot decide
_BLOCK = 8192
IS_EPISODIC = np.array([statement.is_episodic for statement in STATEMENTS.values()])


def lead_set(leads: Collection[str]) -> str:
    """The layer for a window with these standard leads. Leads of unknown position are read one at a time.

    >>> lead_set(STANDARD_LEADS[:11]), lead_set(STANDARD_LEADS[:6]), lead_set(["II", "V5"]), lead_set([])
    ('twelve', 'limb', 'several', 'one')
    """
    if has_leads(leads, ALL_LEADS):
        return "twelve"
    return "limb" if set(leads) == set(LIMB_LEADS) else "several" if len(leads) > 1 else "one"


def standardised(embeddings: Floats, mean: Floats, scale: Floats) -> Floats:
    features: Floats = ((embeddings - mean) / scale).clip(-_FARTHEST, _FARTHEST)
    return features


def log_odds(embeddings: Floats, tensors: Mapping[str, Floats], layer: str) -> Floats:
    mean, scale, weights, bias = (tensors[f"{layer}.{name}"] for name in ("mean", "scale", "weights", "bias"))
    scores: Floats = standardised(embeddings, mean, scale) @ weights.astype(np.float32) + bias
    return scores


class Readout:
    def __init__(self, encoder_digest: bytes, folder: Path = SHIPPED / "readout") -> None:
        self.card, self._tensors = Card.load(folder), load_file(folder / LAYERS_FILE)
        if self.card.network_options["encoder"] != encoder_digest.hex():
            raise FewbeatError(
                f"The readout in {folder} was made for another encoder. Run: fewbeat rebuild readout"
            )

    def probabilities(self, embeddings: Floats, leads: Bools) -> Floats:
        """(windows, statements), given which of the 12 standard leads each window had.

        NaN where those leads cannot show a statement, where it was not learned, and for a NaN embedding.
        """
        probabilities = np.empty((len(embeddings), len(STATEMENTS)), np.float32)
        kinds = leads @ (1 << np.arange(len(STANDARD_LEADS)))
        for kind in np.unique(kinds):
            rows = np.flatnonzero(kinds == kind)
            names = list(compress(STANDARD_LEADS, leads[rows[0]]))
            is_given = [
                code in self.card.targets and has_leads(names, statement.needs)
                for code, statement in STATEMENTS.items()
            ]
            for block in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
                scores = log_odds(embeddings[block], self._tensors, lead_set(names))
                probabilities[block] = np.where(is_given, sigmoid(scores), np.nan)
        return probabilities


def over_time(probabilities: Floats) -> Floats:
    """From (windows, statements) to one recording's: the mean, or for what comes and goes the best stretch's.

    The best of many windows is often an artefact, so the stretch grows with the logarithm of their number.
    """
    is_given = np.isfinite(probabilities)
    counts = is_given.sum(axis=0)
    summary: Floats = np.nansum(probabilities, axis=0) / np.where(counts, counts, np.nan)
    for column in np.flatnonzero(IS_EPISODIC & (counts > 1)):
        length = max(1, int(math.log(counts[column])))
        sums = np.convolve(probabilities[is_given[:, column], column], np.ones(length), "valid")
        summary[column] = sums.max() / length
    return summary
