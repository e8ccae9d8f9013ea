"""Wave boundaries on LUDB, lead II: our recipe in five folds by record, beside the peers."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fewbeat.bench import Request, Result
from fewbeat.bench.waves.holter_qt import ludb_cases, qt_errors_ms, qt_results
from fewbeat.bench.waves.peers import DELINEATORS
from fewbeat.bench.waves.scores import Spans, wave_results
from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.datasets import ludb as database
from fewbeat.waves.delineation import WAVES, delineate
from fewbeat.waves.evidence import Network
from fewbeat.waves.networks import SavedNetwork, WaveNetworks

OURS, SHIPPED = "fewbeat", "fewbeat-shipped"
_LEAD = "II"


def ludb(request: Request) -> Iterator[Result]:
    """`fewbeat` fine-tunes the detector once a fold, for each of `runs` draws of the folds.

    The shipped delineator and openecg's were trained on these very records, and their settings say so.
    Any other method is an encoder, scored frozen.
    """
    methods = request.methods or (SHIPPED, *DELINEATORS, OURS)
    for method in methods:
        if method == OURS:
            yield from _cross_validated(request)
        elif method == SHIPPED or method in DELINEATORS:
            yield from _as_published(method, DELINEATORS.get(method, _ours))
    if encoders := tuple(name for name in methods if name not in (OURS, SHIPPED, *DELINEATORS)):
        from fewbeat.bench.probes.segmentation import segmentation

        yield from segmentation(replace(request, methods=encoders))


def _ours(lead: Floats, fs: float, network: Network | None = None) -> Spans:
    waves = delineate(Recording(lead, fs), network=network)
    return {wave: waves.spans(wave) for wave in WAVES}


def _lead(record: str) -> tuple[Floats, float]:
    recording = database.recording(record)
    return recording.signal[recording.leads.index(_LEAD)].astype(float), recording.fs


def _cross_validated(request: Request) -> Iterator[Result]:
    from fewbeat.recipes.waves.delineator import FineTuning, save

    tuning, runs = FineTuning(request.steps), request.runs or 1
    for run in range(runs):
        pairs, qt_errors = [], []
        for fold in database.folds(run):
            network = tuning.fit([name for name in database.RECORDS if name not in fold], seed=run)
            with TemporaryDirectory() as folder:
                save(network, Path(folder))
                delineator = SavedNetwork.open(Path(folder))
            pairs += [(database.marks(record, _LEAD), _ours(*_lead(record), delineator)) for record in fold]
            qt_errors += qt_errors_ms(
                ludb_cases(fold), replace(WaveNetworks.shipped(), delineator=delineator)
            )
        draw = f", draw {run + 1}" if runs > 1 else ""
        yield from wave_results(OURS, "lead II" + draw, pairs)
        yield from qt_results(OURS + draw, qt_errors)


def _as_published(method: str, delineator: Callable[[Floats, float], Spans]) -> Iterator[Result]:
    """A record on which a peer fails counts as one in which it found nothing."""
    pairs, seconds = [], []
    for record in database.RECORDS:
        lead, started = _lead(record), time.process_time()
        try:
            found = delineator(*lead)
        except FewbeatError:
            raise
        except (ValueError, IndexError, ZeroDivisionError):
            found = dict.fromkeys(WAVES, np.empty((0, 2)))
        seconds.append(time.process_time() - started)
        pairs.append((database.marks(record, _LEAD), found))
    yield from wave_results(
        method, "lead II" + (", seen in training" if method in (SHIPPED, "openecg") else ""), pairs
    )
    yield Result(method, "10 s strip", "ms", 1000 * float(np.median(seconds)))
