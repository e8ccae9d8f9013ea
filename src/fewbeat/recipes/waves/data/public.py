"""Public recordings as training material: with their own marks, or marked by a network from all leads."""

from collections.abc import Sequence

import numpy as np

from fewbeat.core.recording import Recording
from fewbeat.datasets import holdout, ludb, mitdb, nstdb, ptbxl
from fewbeat.io import ReadOptions
from fewbeat.recipes.waves.data.marked import STORED_HZ, Marked, stored
from fewbeat.signal.peaks import local_maxima
from fewbeat.waves.blocks import RATE_HZ, blocks
from fewbeat.waves.delineation import WAVES, mark_waves
from fewbeat.waves.evidence import Evidence, Network

CREDITS = {"mitdb": mitdb.CREDIT, "ptbxl": ptbxl.CREDIT, "nstdb": nstdb.CREDIT}
_STRIP_S = 10
_LEADS = ("II", "V5", "V2", "I", "V1", "III")
_DOUBTFUL = (0.2, 0.65)  # a record with a possible beat of such a score is not used


def mitdb_strips(records: Sequence[str]) -> list[Marked]:
    """Strips of each record. Those with ectopic beats come twice, as does the first channel."""
    strips = []
    for annotated in map(mitdb.load, records):
        signal = stored(annotated.recording)
        for start_s in range(0, int(annotated.recording.duration_s) - _STRIP_S, _STRIP_S):
            if ((annotated.unmarked_s - (start_s + _STRIP_S, start_s)) * (-1, 1) > 0).all(axis=1).any():
                continue
            near = np.abs(annotated.beats_s - start_s - _STRIP_S / 2) < _STRIP_S
            leads = signal[[0, 0, 1], start_s * STORED_HZ : (start_s + _STRIP_S) * STORED_HZ]
            strip = Marked(leads, annotated.beats_s[near] - start_s, None, (0, _STRIP_S))
            strips += [strip] * (1 + np.isin(annotated.labels[near], ("V", "F", "S")).any())
    return strips


def ludb_strips(record: str) -> list[Marked]:
    """Each lead with its own marks, but for the few in which a boundary is missing."""
    recording, strips = ludb.recording(record), []
    for lead, signal in zip(recording.leads, stored(recording), strict=True):
        marks = ludb.marks(record, lead)
        if all(np.isfinite(spans).all() for spans in marks.spans.values()):
            strips.append(Marked(signal[None], marks.spans["QRS"].mean(axis=1), marks.spans, marks.marked_s))
    return strips


def marked_ptbxl(
    records: Sequence[str], network: Network, rng: np.random.Generator, calm_share: float = 0.2
) -> list[Marked]:
    """The eventful records and a share of the calm ones, marked by `network`. No label is used."""
    paths = ptbxl.paths(ptbxl.records().loc[[int(record) for record in records]])
    marked = (
        _marked_by_all_leads(recording, network)
        for recording in map(ReadOptions(use_leads=_LEADS).read, paths)
        if rng.random() < calm_share or _is_eventful(recording, network)
    )
    return [strip for strip in marked if strip]


def seen(ptbxl_records: list[str]) -> dict[str, list[str]]:
    """For a card: what a model has seen that started from the detector or used its marks."""
    return {"mitdb": holdout.trainable("mitdb"), "nstdb": holdout.trainable("nstdb"), "ptbxl": ptbxl_records}


def _is_eventful(recording: Recording, network: Network) -> bool:
    """Whether the rhythm is fast or uneven: a fifth of the records, with most of what there is to learn."""
    cycles_s = np.diff(Evidence.gather(next(blocks(recording)), [0], network).beats()) / RATE_HZ
    return len(cycles_s) < 4 or cycles_s.mean() < 0.58 or np.ptp(cycles_s) > 0.3 * cycles_s.mean()


def _marked_by_all_leads(recording: Recording, network: Network) -> Marked | None:
    """What the leads show together, for each to learn alone. None if they leave a beat in doubt."""
    block = next(blocks(recording))
    evidence = Evidence.gather(block, list(range(len(recording.leads))), network)
    beats, score = evidence.beats(), evidence.fuse(evidence.beat)
    peaks = score[local_maxima(score, _DOUBTFUL[0], RATE_HZ // 8)[1:-1]]
    waves = mark_waves(block, evidence)
    if len(beats) < 4 or (peaks < _DOUBTFUL[1]).any() or not len(waves):
        return None
    spans = {wave: waves.spans(wave) for wave in WAVES}
    return Marked(stored(recording), beats / RATE_HZ, spans, (waves.onset_s[0], waves.offset_s[-1]))
