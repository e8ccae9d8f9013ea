"""How 4-way 5-shot accuracy holds up: by leads, with gaps, by rate, in noise, by sex and age."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import signal

from fewbeat.bench import Request, Result
from fewbeat.bench.episodes import Setting, classify, draw_episodes
from fewbeat.bench.protocols import chapman_partial, ptbxl_rare
from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning
from fewbeat.core.leads import LIMB_LEADS, STANDARD_LEADS
from fewbeat.core.metrics import (
    bootstrap_interval,
    patient_weights,
)
from fewbeat.core.recording import Recording
from fewbeat.datasets import holdout, nstdb, ptbxl, vfdb
from fewbeat.encoder.embed import embed_sources
from fewbeat.heads.closed import closed_scores
from fewbeat.io import ReadOptions, read
from fewbeat.signal.conditioning import condition

_LEAD_SETS = {
    "12 leads": STANDARD_LEADS,
    "6 limb leads": tuple(LIMB_LEADS),
    "lead II": ("II",),
    "lead I": ("I",),
}
_RATES_HZ = (100, 128, 250, 360, 1000)
_SNRS_DB = (18, 12, 6, 0)
_NOISE_MV = 0.3
_AGES = {"under 50": (0, 50), "50 to 69": (50, 70), "70 and over": (70, 200)}


class _Task:
    """One protocol's episodes. Examples and queries may come from differently altered recordings."""

    def __init__(self, table: pd.DataFrame, encoder: str) -> None:
        self.encoder = encoder
        self.recordings = [read(path) for path in table["path"]]
        self.episodes = draw_episodes(table["label"], table["patient"], Setting(4, 5))
        self.clean = self.embed()

    def embed(self, alter: Callable[[Recording], Recording] = lambda recording: recording) -> Floats:
        return embed_sources([alter(recording) for recording in self.recordings], self.encoder)

    def answers(self, examples: Floats, queries: Floats) -> np.ndarray:
        apart = replace(self.episodes, queries=self.episodes.queries + len(examples))
        return classify(np.concatenate([examples, queries]), apart, closed_scores)

    def accuracy(self, examples: Floats, queries: Floats) -> Floats:
        return self.episodes.correct(self.answers(examples, queries))

    def result(self, setting: str, values: Floats, metric: str = "accuracy") -> Result:
        return Result(self.encoder, setting, metric, *self.episodes.estimate(values))


def robustness(request: Request) -> Iterator[Result]:
    for encoder in request.methods or ("base",):
        table = ptbxl_rare().test
        task = _Task(table, encoder)
        yield from _by_leads(task)
        yield from _in_noise(task)
        yield from _noise_alone(encoder)
        yield from _ventricular_rhythms(encoder)
        yield from _with_gaps(task, "ptbxl-rare")
        yield from _by_group(task, ptbxl.records().loc[table["ecg_id"]])
        task = _Task(chapman_partial().test, encoder)
        yield from _with_gaps(task, "chapman-partial")
        yield from _by_rate(task)


def _by_leads(task: _Task) -> Iterator[Result]:
    for name, leads in _LEAD_SETS.items():
        embeddings = task.embed(ReadOptions(use_leads=leads).read)
        yield task.result(f"ptbxl-rare, {name}", task.accuracy(embeddings, embeddings))
    whole = task.accuracy(task.clean, task.clean)
    for lost in STANDARD_LEADS:
        fewer = task.embed(ReadOptions(use_leads=[lead for lead in STANDARD_LEADS if lead != lost]).read)
        yield task.result(
            f"ptbxl-rare, queries without {lost}", whole - task.accuracy(task.clean, fewer), "loss"
        )


def _in_noise(task: _Task) -> Iterator[Result]:
    """Real baseline wander, electrode motion and muscle noise, against each lead's own power above 0.5 Hz."""
    rate_hz = task.recordings[0].fs
    noise = condition(nstdb.noise(rate_hz, part="test"), rate_hz, Conditioning(rate_hz))
    rng = np.random.default_rng(0)
    for snr_db in _SNRS_DB:

        def noisy(recording: Recording, snr_db: int = snr_db) -> Recording:
            starts = rng.integers(noise.shape[1] - recording.n_samples, size=len(recording.leads))
            mixed = np.array(
                [noise[rng.integers(2) :: 2, at : at + recording.n_samples].sum(axis=0) for at in starts]
            )
            size = condition(recording.signal, rate_hz, Conditioning(rate_hz)).std(axis=1) / mixed.std(axis=1)
            return Recording(
                recording.signal + size[:, None] * mixed / 10 ** (snr_db / 20), rate_hz, recording.leads
            )

        yield task.result(f"ptbxl-rare, queries at {snr_db} dB", task.accuracy(task.clean, task.embed(noisy)))


def _noise_alone(encoder: str, rate_hz: float = 360.0) -> Iterator[Result]:
    """The share of 10 s strips of recorded noise, which no model was trained on, that can get no class."""
    tracks = nstdb.noise(rate_hz, part="test")
    for name, pair in zip(nstdb.KINDS.values(), np.split(tracks, len(nstdb.KINDS)), strict=True):
        samples = round(10 * rate_hz)
        strips = pair[:, : pair.shape[1] // samples * samples].reshape(-1, samples) * _NOISE_MV / pair.std()
        embeddings = embed_sources([Recording(strip[None], rate_hz, ["II"]) for strip in strips], encoder)
        yield Result(encoder, f"{name} alone", "refused", float(np.isnan(embeddings[:, 0]).mean()))


def _ventricular_rhythms(encoder: str) -> Iterator[Result]:
    """The share of 10 s strips of one lead, from vfdb's test records, that can get no class."""
    records = [vfdb.load(record) for record in holdout.VFDB_TEST]
    for rhythm in vfdb.VENTRICULAR:
        strips = [
            Recording(lead[None], ecg.fs)
            for marked in records
            for ecg in [marked.recording]
            for start_s, end_s in marked.stretches(rhythm)
            for at_s in np.arange(start_s, end_s - 10, 10)
            for lead in ecg.samples(round(at_s * ecg.fs), round((at_s + 10) * ecg.fs))
        ]
        if strips:
            refused = np.isnan(embed_sources(strips, encoder)[:, 0])
            yield Result(encoder, f"vfdb, {rhythm}", "refused", float(refused.mean()))


def _with_gaps(task: _Task, name: str) -> Iterator[Result]:
    """The share of labels that change when the queries lose a second, or are laid out as on paper."""
    rng = np.random.default_rng(0)

    def with_gap(ecg: Recording) -> Recording:
        since_s = np.arange(ecg.n_samples) / ecg.fs - rng.uniform(0, ecg.duration_s - 1)
        return Recording(np.where((since_s >= 0) & (since_s < 1), np.nan, ecg.signal), ecg.fs, ecg.leads)

    def as_on_paper(ecg: Recording) -> Recording:
        turn = np.arange(ecg.n_samples) * 4 // ecg.n_samples
        shown = [(turn == STANDARD_LEADS.index(lead) // 3) | (lead == "II") for lead in ecg.leads]
        return Recording(np.where(shown, ecg.signal, np.nan), ecg.fs, ecg.leads)

    whole = task.answers(task.clean, task.clean)
    for setting, alter in {"a 1 s gap": with_gap, "a 4×3 layout": as_on_paper}.items():
        changed = task.answers(task.clean, task.embed(alter)) != whole
        yield Result(task.encoder, f"{name}, queries with {setting}", "changed", float(changed.mean()))


def _by_group(task: _Task, people: pd.DataFrame) -> Iterator[Result]:
    """Groups differ in their mix of classes, which alone can move these accuracies."""
    rows = task.episodes.queries.ravel()
    right = (task.answers(task.clean, task.clean) == np.arange(4)[:, None]).ravel()
    asked, hits = np.bincount(rows, minlength=len(people)), np.bincount(rows, right, len(people))
    groups = {"men": people["sex"] == 0, "women": people["sex"] == 1}
    groups |= {f"age {name}": people["age"].between(*span, inclusive="left") for name, span in _AGES.items()}
    for name, members in groups.items():
        weights = patient_weights(len(people)) * members.to_numpy()
        estimate = bootstrap_interval(weights @ hits / (weights @ asked))
        yield Result(task.encoder, f"ptbxl-rare, {name}", "accuracy", *estimate)


def _by_rate(task: _Task) -> Iterator[Result]:
    yield task.result("chapman-partial, 8 leads at 500 Hz", task.accuracy(task.clean, task.clean))
    for rate_hz in _RATES_HZ:

        def resampled(recording: Recording, rate_hz: int = rate_hz) -> Recording:
            values = signal.resample_poly(
                recording.signal, rate_hz, round(recording.fs), axis=1, padtype="line"
            )
            return Recording(values, rate_hz, recording.leads)

        yield task.result(
            f"chapman-partial, queries at {rate_hz} Hz", task.accuracy(task.clean, task.embed(resampled))
        )
