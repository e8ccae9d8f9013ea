"""Which stretch of a found ECG drove its score."""

import numpy as np

from fewbeat.core.recording import Recording
from fewbeat.run.examples import embed_stretches
from fewbeat.run.run import Run

_STRETCH_S = 4.0  # the least that still shows a rhythm
_TRIES = 3


def driving_stretch(
    run: Run, recording: Recording, span: tuple[float, float], column: int
) -> tuple[float, float]:
    """The few seconds of `span` that score highest on their own.

    Cutting a stretch out is fairer than blanking one, which would itself look like a pause.
    """
    start_s, end_s = span
    if end_s - start_s <= _STRETCH_S:
        return span
    tries = max(_TRIES, round((end_s - start_s) / _STRETCH_S))
    spans = [
        (start, start + _STRETCH_S) for start in np.linspace(start_s, end_s - _STRETCH_S, tries).tolist()
    ]
    embeddings = embed_stretches(recording, spans, run.model.encoder)
    unfocused = np.pad(embeddings, ((0, 0), (0, run.folder.focus.shape[1])), constant_values=np.nan)
    scores = run.model.scores(unfocused)[:, column]
    return spans[int(np.nan_to_num(scores, nan=-np.inf).argmax())]
