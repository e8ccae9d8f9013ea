"""The speed of the Python interface, once its imports are done and its models open."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import fewbeat
from fewbeat.bench import Result
from fewbeat.bench.speed.inputs import FEW_HOURS, FEW_RECORDS, HOLTER_HZ, Inputs, labels_of
from fewbeat.bench.speed.timing import Cost, against, call, empty_cache, typical, uncached, warm_call
from fewbeat.bench.waves import peers as wave_peers
from fewbeat.core.errors import require
from fewbeat.core.parallel import map_in_threads, thread_count
from fewbeat.core.recording import Recording
from fewbeat.encoder.embed import CHUNK
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import cut_windows
from fewbeat.io.inspection import summarise
from fewbeat.report import write_report

_COPIES = 5  # of the strips, to make a thousand
_PEER_S, _WARM_UP_S = 900, 60


def encoder(inputs: Inputs, runs: int) -> Iterator[Result]:
    """Both get the same filtered signals and every core. MiniRocket's fitting and compiling do not count."""
    require("aeon", extra="bench")
    from aeon.transformations.collection.convolution_based import MiniRocket

    base, recordings = SavedEncoder.open("base"), inputs.strips * _COPIES
    windows = (w for ecg in recordings for w in cut_windows(ecg, base.card.conditioning, base.card.window_s))
    views = np.concatenate([window.views for window in windows])
    batches, leads = np.array_split(views, -(-len(views) // CHUNK)), np.ascontiguousarray(views[:, :12])
    rocket = MiniRocket(n_jobs=thread_count(), random_state=0).fit(leads[:CHUNK])
    rocket.transform(leads[:CHUNK])
    peers = {"minirocket": typical([call(partial(rocket.transform, leads)) for _ in range(runs)])}
    alone = warm_call(lambda: list(map_in_threads(base.embed, batches)), 3 * runs)
    yield from against(f"encoder alone, {len(views)} records", alone, peers)
    whole = warm_call(partial(fewbeat.Encoder().transform, recordings), runs)
    yield from against(f"Encoder.transform, {len(recordings)} records", whole, peers)


def waves(inputs: Inputs, runs: int) -> Iterator[Result]:
    """A day would take the peers minutes: theirs is the time for its first 15 minutes, times 96."""
    day = Recording(inputs.holter_lead(86_400), HOLTER_HZ, ["II"])
    lead = day.signal[0, : _PEER_S * HOLTER_HZ].astype(np.float64)

    def of_fewbeat(work: Callable[[Recording], object]) -> Cost:
        work(Recording(lead[: _WARM_UP_S * HOLTER_HZ], HOLTER_HZ, ["II"]))
        return typical([call(partial(work, day)) for _ in range(runs)])

    def peer(work: Callable[..., object]) -> Cost:
        work(lead[: _WARM_UP_S * HOLTER_HZ], HOLTER_HZ)
        return typical([call(partial(work, lead, HOLTER_HZ)) for _ in range(runs)]).times(86_400 / _PEER_S)

    yield from against(
        "find_beats with classes, 24 h",
        of_fewbeat(fewbeat.find_beats),
        {"neurokit2": peer(wave_peers.neurokit_process)},
    )
    delineators = {name: peer(wave_peers.DELINEATORS[name]) for name in ("wfdb", "neurokit2-prominence")}
    yield from against("delineate in Python, 24 h", of_fewbeat(fewbeat.delineate), delineators)


def features(inputs: Inputs, runs: int) -> Iterator[Result]:
    yield from _one_prediction(inputs)
    resting, holter = inputs.resting(FEW_RECORDS), inputs.holter(FEW_HOURS)
    for size, folder in {f"{FEW_RECORDS} records": resting, f"{FEW_HOURS:g} h": holter}.items():
        for feature, work in _calls(folder, inputs).items():
            cost = uncached(partial(call, work), runs)
            yield from cost.results("fewbeat", f"{feature} in Python, {size}")


def _one_prediction(inputs: Inputs) -> Iterator[Result]:
    """Each call gets another record, so that no result comes from the cache."""
    transform, run = fewbeat.Encoder().transform, fewbeat.Run.load(inputs.taught())
    examples = run.judged[0].examples
    head = fewbeat.FewShotClassifier().fit(
        examples.embeddings, examples.members(run.model.classes).argmax(axis=1)
    )
    costs = [call(partial(lambda ecg: head.predict(transform(ecg)), ecg)) for ecg in inputs.strips]
    yield from typical(costs).results("fewbeat", "Encoder and FewShotClassifier, 1 record")
    files = sorted(inputs.resting(FEW_RECORDS).glob("*.hea"))
    with empty_cache():
        costs = [call(partial(fewbeat.predict, run, file)) for file in files]
    yield from typical(costs).results("fewbeat", "predict in Python, 1 record")


def _calls(folder: Path, inputs: Inputs) -> dict[str, Callable[[], object]]:
    files, teach = sorted(folder.glob("*.hea")), partial(fewbeat.teach, folder, labels_of(folder))
    with empty_cache():
        run = teach()

    def report() -> None:
        write_report(run, inputs.scratch)

    return {
        "inspect": lambda: [summarise(fewbeat.read(file)) for file in files],
        "embed": partial(fewbeat.Encoder().transform, files),
        "teach": teach,
        "predict": partial(fewbeat.predict, run, folder),
        "report": report,
        "beats": lambda: list(map(fewbeat.find_beats, files)),
        "delineate": lambda: list(map(fewbeat.delineate, files)),
        "measure": partial(fewbeat.measure, folder),
        "explore": partial(fewbeat.explore, folder),
    }
