"""The classes of beats in other patients and on other devices."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from fewbeat.bench import Request, Result
from fewbeat.bench.waves.mitdb import OURS, class_results
from fewbeat.bench.waves.scores import LOOSE_S, macro_f1, match, pooled_share
from fewbeat.bench.waves.ventricular import alarms, marked_rhythms
from fewbeat.core.arrays import Floats
from fewbeat.core.errors import require
from fewbeat.core.recording import Recording
from fewbeat.datasets import chapman, cinc2017, mitdb, svdb
from fewbeat.datasets.holdout import MITDB_DS2, SVDB_TRAIN, VFDB_TEST
from fewbeat.io import read
from fewbeat.waves.beats import Beats, find_beats
from fewbeat.waves.networks import SavedNetwork, WaveNetworks

RETRAINED = "retrained"
_STEPS, _FOLDS = 3000, 3
_HAND_HELD = {"N": "normal", "A": "fibrillation", "O": "other", "~": "noisy"}
_FAST_BPM, _FAST_STRIPS = (160, 190, 220), 100


def ectopy(request: Request) -> Iterator[Result]:
    methods = request.choose([OURS, RETRAINED], default=[OURS])
    if OURS in methods:
        yield from _shipped()
    if RETRAINED in methods:
        yield from _retrained(request.steps or _STEPS)


def _retrained(steps: int) -> Iterator[Result]:
    """The shipped classifier saw all of our svdb records, so each is scored by one trained without it."""
    require("torch", extra="train")
    from fewbeat.recipes.waves.classifier import build

    records: list[mitdb.Annotated] = []
    networks = []
    for fold in range(_FOLDS):
        left_out = SVDB_TRAIN[fold::_FOLDS]
        with TemporaryDirectory() as folder:
            build(Path(folder), steps, left_out)
            of_fold = replace(WaveNetworks.shipped(), classifier=SavedNetwork.open(Path(folder)))
        records += map(svdb.load, left_out)
        networks += [of_fold] * len(left_out)
    methods = {
        RETRAINED: networks,
        f"{RETRAINED}, each beat alone": list(map(_without_look_alikes, networks)),
        "first release": [WaveNetworks.released()] * len(records),
    }
    for method, of_records in methods.items():
        for result in _holters("svdb", records, of_records):
            yield replace(result, method=method, steps=steps if RETRAINED in method else None)


def _without_look_alikes(networks: WaveNetworks) -> WaveNetworks:
    card = json.loads(networks.classifier.card_json)
    del card["network_options"]["look_alike_width"]
    return replace(networks, classifier=replace(networks.classifier, card_json=json.dumps(card).encode()))


def _shipped() -> Iterator[Result]:
    records = [mitdb.load(name) for name in MITDB_DS2]
    yield from _holters("DS2 in both leads", records, [WaveNetworks.shipped()] * len(records))
    yield from _hand_held()
    yield from _fast_sinus()
    yield from marked_rhythms(VFDB_TEST)
    yield from alarms(VFDB_TEST, MITDB_DS2)


def _holters(
    setting: str, records: Sequence[mitdb.Annotated], networks: Sequence[WaveNetworks]
) -> Iterator[Result]:
    """`networks` has those for each record."""
    found = [
        find_beats(record.recording, networks=its_networks)
        for record, its_networks in zip(records, networks, strict=True)
    ]
    yield from class_results(setting, records, found, classes="SV")
    counts = [_couplet_counts(record, beats) for record, beats in zip(records, found, strict=True)]
    yield Result(OURS, f"{setting}, couplets", "F1", *macro_f1(np.array(counts)))


def _couplet_counts(record: mitdb.Annotated, beats: Beats) -> tuple[int, int, int]:
    """Ventricular couplets that are found, missed and false."""
    true_s = _couplets(record.beats_s, record.labels)
    found_s = _couplets(beats.time_s, beats.label)
    hits = len(match(true_s, found_s, LOOSE_S)[0])
    return hits, len(true_s) - hits, len(found_s) - hits


def _couplets(time_s: Floats, labels: NDArray[np.str_]) -> Floats:
    return time_s[[pair.start() for pair in re.finditer("(?<!V)VV(?!V)", "".join(labels))]]


def _hand_held() -> Iterator[Result]:
    """CinC 2017's validation records. Those with ventricular ectopy are among the "other" ones."""
    table = cinc2017.records().query("split == 'validation'")
    for label, name in _HAND_HELD.items():
        found = [find_beats(path) for path in table["path"][table["label"] == label]]
        classes = ["".join(beats.label) for beats in found]
        counts = {
            "with a V beat": [("V" in record, 1) for record in classes],
            "with a run of V": [("VVV" in record, 1) for record in classes],
            "beats called artefact": [(beats.artefact.sum(), len(beats)) for beats in found],
        }
        for metric, shares in counts.items():
            yield Result(OURS, f"hand-held, {name}", metric, *pooled_share(shares), runs=len(found))


def _fast_sinus() -> Iterator[Result]:
    """Another hospital's sinus tachycardia, played at an infant's rates."""
    table = chapman.partial_records()
    recordings = [read(path) for path in table["path"][table["label"] == "ST"][:_FAST_STRIPS]]
    recorded_bpm = [60 / np.median(np.diff(find_beats(ecg, classify=False).time_s)) for ecg in recordings]
    for bpm in _FAST_BPM:
        counts = []
        for ecg, usual_bpm in zip(recordings, recorded_bpm, strict=True):
            labels = find_beats(Recording(ecg.signal, float(ecg.fs * bpm / usual_bpm), ecg.leads)).label
            counts.append(((labels == "S").sum(), len(labels)))
        yield Result(OURS, f"sinus tachycardia at {bpm} bpm", "beats named S", *pooled_share(counts))
