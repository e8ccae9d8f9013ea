"""Embeddings of ordinary ECGs. They give `none` something to stand on when a folder holds only examples."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from safetensors.numpy import load

from fewbeat.core.arrays import Floats
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.core.recording import Recording
from fewbeat.encoder.embed import embed_sources
from fewbeat.encoder.lead_sets import LeadSet, lead_set, overlap
from fewbeat.encoder.saved import SavedEncoder

_SIMULATED, _PLAIN_SHARE, _RATE_HZ = 240, 0.6, 200


@lru_cache(maxsize=4)
def background(encoder: SavedEncoder, leads: LeadSet) -> Floats:
    """Real ECGs in the most similar leads, if the encoder was shipped with some. Otherwise simulated ones."""
    if encoder.background is None:
        embeddings = embed_sources(_simulated(leads), encoder)
    else:
        shipped = load(encoder.background)
        best = max(sorted(shipped), key=lambda names: overlap(leads, lead_set(names.split(","))))
        embeddings = shipped[best].astype(np.float32)
    usable: Floats = embeddings[np.isfinite(embeddings[:, 0])]
    return usable


def _simulated(leads: Sequence[str]) -> list[Recording]:
    from fewbeat.datasets.simulator import RHYTHMS, SHAPES, simulate

    rng = np.random.default_rng(0)

    def one() -> Recording:
        rhythm, shape = (
            plain if rng.random() < _PLAIN_SHARE else str(rng.choice(list(kinds)))
            for plain, kinds in (("sinus", RHYTHMS), ("normal", SHAPES))
        )
        placed = [name if name in STANDARD_LEADS else str(rng.choice(STANDARD_LEADS)) for name in leads]
        made = simulate(rhythm, shape, fs=_RATE_HZ, leads=placed, noise_mv=rng.uniform(0.005, 0.03), seed=rng)
        return Recording(made.recording.signal, _RATE_HZ, leads)

    return [one() for _ in range(_SIMULATED)]
