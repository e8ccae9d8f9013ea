"""Windows of longer recordings: lasting fibrillation, an event in a clip, and what is refused as noise."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from fewbeat.bench import Request, Result
from fewbeat.bench.statistics import t_interval
from fewbeat.bench.waves.scores import STEPS_A_SECOND, covered
from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.recording import Recording
from fewbeat.datasets import chapman, mitdb, nstdb, vfdb
from fewbeat.datasets.holdout import MITDB_DS1, MITDB_DS2, VFDB_TEST
from fewbeat.encoder.embed import embed_recordings
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions, read
from fewbeat.io.labels import Label
from fewbeat.jobs.predict import apply_model
from fewbeat.jobs.teach import teach

_EXAMPLES, _STRETCH_S, _DRAWS = 5, 30, 10
_RECORD_S = 1805
_COMPRESSIONS_BPM = 110
_CLIPS, _IN_FOLDER = 40, {"SR": 200, "SB": 200, "ST": 60, "SA": 60, "SVT": 30}


def holter(request: Request) -> Iterator[Result]:
    for encoder in request.methods or ("base",):
        yield from _atrial_fibrillation(encoder, request.runs or _DRAWS)
        yield from _events_in_clips(encoder, request.runs or _DRAWS)
        yield from _refusals(encoder)


def _atrial_fibrillation(encoder: str, draws: int) -> Iterator[Result]:
    """Taught from five stretches of DS1, found in DS2. An episode is false if its record has none at all."""
    truth = {record: covered(mitdb.load(record).stretches("AFIB")) for record in MITDB_DS1 + MITDB_DS2}
    real = np.concatenate([truth[record] for record in MITDB_DS2])
    clear_hours = sum(not truth[record].any() for record in MITDB_DS2) * _RECORD_S / 3600
    scores = []
    for draw in range(draws):
        labels = _draw_stretches({record: truth[record] for record in MITDB_DS1}, np.random.default_rng(draw))
        run = teach(list(map(mitdb.header, MITDB_DS1)), labels, encoder=encoder)
        predictions = apply_model(run.model, list(map(mitdb.header, MITDB_DS2)), ReadOptions())
        found: dict[str, list[tuple[float, float]]] = {record: [] for record in MITDB_DS2}
        for episode in predictions.segments:
            found[predictions.dataset.records[episode.row].record].append((episode.start_s, episode.end_s))
        called = np.concatenate([covered(episodes) for episodes in found.values()])
        false = sum(len(episodes) for record, episodes in found.items() if not truth[record].any())
        scores.append(
            (called[real].mean(), (called & real).sum() / max(called.sum(), 1), false / clear_hours)
        )
    metrics = ("time_found", "time_precision", "false_episodes_an_hour")
    for metric, values in zip(metrics, zip(*scores, strict=True), strict=True):
        yield Result(
            encoder, f"{_EXAMPLES} stretches of {_STRETCH_S} s", metric, *t_interval(values), runs=draws
        )


def _draw_stretches(truth: dict[str, Bools], rng: np.random.Generator) -> list[Label]:
    """At random, from each fibrillating record in turn."""
    starts = {
        record: [
            start
            for start in rng.permutation(_RECORD_S // _STRETCH_S) * _STRETCH_S
            if steps[start * STEPS_A_SECOND : (start + _STRETCH_S) * STEPS_A_SECOND].all()
        ]
        for record, steps in truth.items()
    }
    turns = zip(
        range(_EXAMPLES), cycle(rng.permutation([record for record in starts if starts[record]]).tolist())
    )
    chosen = [(record, float(starts[record][turn])) for turn, record in turns]
    return [Label(record, "AF", None, start_s, start_s + _STRETCH_S) for record, start_s in chosen]


def _events_in_clips(encoder: str, draws: int) -> Iterator[Result]:
    """Taught from five strips of `chapman-partial`. A clip has another anywhere in 18 s of sinus rhythm."""
    table, rng = chapman.partial_records(), np.random.default_rng(0)
    paths = {name: rng.permutation(table["path"][table["label"] == name]).tolist() for name in _IN_FOLDER}
    folder = [path for name, count in _IN_FOLDER.items() for path in paths[name][:count]]
    sinus, fast = ([read(path) for path in paths[name][-_CLIPS:]] for name in ("SR", "SVT"))

    def clip(host: Recording, event: Recording) -> Recording:
        before, after = np.split(np.tile(host.signal, 2), [rng.integers(2 * host.n_samples)], axis=1)
        return Recording(np.hstack([before, event.signal, after]), host.fs, host.leads)

    tests = {
        "9 s of SVT alone": fast,
        "9 s of SVT in 27 s": list(map(clip, sinus, fast)),
        "27 s without SVT": list(map(clip, sinus, sinus[::-1])),
    }
    shares: dict[str, list[float]] = {setting: [] for setting in tests}
    for _ in range(draws):
        examples = rng.choice(paths["SVT"][: _IN_FOLDER["SVT"]], _EXAMPLES, replace=False)
        model = teach(folder, {path.stem: "SVT" for path in examples}, encoder=encoder).model
        for setting, clips in tests.items():
            found = apply_model(model, {str(row): clip for row, clip in enumerate(clips)}, ReadOptions())
            shares[setting].append(found.labels.count("SVT") / _CLIPS)
    for setting, values in shares.items():
        yield Result(encoder, setting, "found", *t_interval(values), runs=draws)


def _refusals(encoder: str) -> Iterator[Result]:
    """The share of windows that get no embedding, and so no class.

    Fibrillation in one lead, disturbed as during resuscitation, stands in for another hospital's.
    """
    opened = SavedEncoder.open(encoder)
    fibrillation = [
        record.recording.samples(round(start_s * vfdb.RATE_HZ), round(end_s * vfdb.RATE_HZ))
        for record in map(vfdb.load, VFDB_TEST)
        for start_s, end_s in record.stretches("VF")
        if end_s - start_s >= opened.card.window_s
    ]
    leads = [lead for signal in fibrillation for lead in signal]
    noise = nstdb.noise(vfdb.RATE_HZ, "test")
    time_s = np.arange(noise.shape[1]) / vfdb.RATE_HZ
    compressions = np.sin(2 * np.pi * _COMPRESSIONS_BPM / 60 * time_s)
    signals = {
        "ventricular fibrillation": fibrillation,
        "fibrillation in one lead": leads,
        "fibrillation under wander": [_disturbed(lead, noise[0]) for lead in leads],
        "fibrillation under compressions": [_disturbed(lead, compressions) for lead in leads],
        "recorded noise": np.split(noise, len(nstdb.KINDS)),
    }
    for setting, of_setting in signals.items():
        embedded = embed_recordings([Recording(signal, vfdb.RATE_HZ) for signal in of_setting], opened)
        embeddings = np.concatenate([recording.embeddings for recording in embedded])
        yield Result(encoder, setting, "refused", float(np.isnan(embeddings[:, 0]).mean()))


def _disturbed(lead: Floats, artefact: Floats) -> Floats:
    """With an artefact of the lead's own power."""
    disturbed: Floats = lead + np.resize(artefact, len(lead)) * lead.std() / artefact.std()
    return disturbed
