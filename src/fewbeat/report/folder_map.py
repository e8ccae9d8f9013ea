"""A 2-D map of the folder, on which records that are alike lie close together."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.kernel import evenly
from fewbeat.io.labels import NONE
from fewbeat.pipeline.parts.quantity import as_number
from fewbeat.pipeline.units import Units
from fewbeat.report.pages import clock
from fewbeat.run.run import Run

WIDTH, HEIGHT, _MARGIN = 1000, 520, 16
_SAMPLE, _MOST_EXAMPLES, _MOST_FINDS = 1000, 200, 300
_NEIGHBOURS, _STRANGERS, _STEPS = 8, 6, 120
_FEWEST_POINTS = 10


class Dot(NamedTuple):
    x: int
    y: int
    name: str
    label: str  # a class, or a number
    level: float  # a number's place among the others, from 0 to 1


@dataclass(frozen=True)
class FolderMap:
    records: list[Dot]
    examples: list[Dot]
    is_sample: bool
    size: tuple[int, int] = (WIDTH, HEIGHT)


def map_folder(run: Run, units: Units, labels: np.ndarray) -> FolderMap | None:
    """`labels` holds the text that colours each unit."""
    dataset = run.dataset
    is_example = np.zeros(len(units), bool)
    for verdict in run.learned.verdicts:
        is_example[dataset.under(units, verdict.target)] = True
    examples = dataset.in_signal_order(units, units.usable & is_example)
    others = dataset.in_signal_order(units, units.usable & ~is_example)
    sample = _sample(run.model.classes, others, labels)
    shown = np.concatenate([sample, examples[evenly(len(examples), _MOST_EXAMPLES)]])
    if len(shown) < _FEWEST_POINTS:
        return None
    points = _fit_frame(lay_out(units.embedded(shown)))
    texts = labels[shown].tolist()
    levels = (np.argsort(np.argsort([as_number(text) for text in texts])) / len(texts)).round(2)
    dots = []
    for unit, (x, y), text, level in zip(shown, points.tolist(), texts, levels.tolist(), strict=True):
        row, start_s, _ = units.stretch(unit)
        name = dataset.records[row].record + (f" at {clock(start_s)}" if start_s else "")
        dots.append(Dot(x, y, name, text, level))
    records = sorted(dots[: len(sample)], key=lambda dot: dot.label != NONE)  # so that finds lie on top
    return FolderMap(records, dots[len(sample) :], len(sample) < len(others))


def lay_out(embeddings: Floats) -> Floats:
    """(points, 2). From the principal components, neighbours attract and strangers repel, as in UMAP."""
    rng, count = np.random.default_rng(0), len(embeddings)
    centred = (embeddings - embeddings.mean(axis=0)).astype(np.float32)
    products = centred @ centred.T
    first = rng.normal(size=(count, 2)).astype(np.float32)
    for _ in range(6):  # power iteration
        first = np.linalg.qr(products @ first)[0]
    place = (first[:, 0] + 1j * first[:, 1]).astype(np.complex64) * np.float32(3 / first[:, 0].std())
    farness = products.diagonal() - 2 * products
    np.fill_diagonal(farness, np.inf)
    wanted = min(_NEIGHBOURS, count // 3)
    neighbours = np.ascontiguousarray(np.argpartition(farness, wanted, axis=1)[:, :wanted].T)
    for rate in np.linspace(0.5, 0.02, _STEPS, dtype=np.float32):
        toward = place[neighbours] - place
        away = place - place[rng.integers(count, size=(_STRANGERS, count))]
        near, far = np.square(np.abs(toward)), np.square(np.abs(away))
        place += rate * (
            (toward * (1 / (1 + near))).sum(axis=0) + (away * (3 / (0.1 + far) / (1 + far))).sum(axis=0)
        )
    return np.column_stack([place.real, place.imag])


def _fit_frame(points: Floats) -> Ints:
    """Turned so that the longer side lies across the page."""
    points = points - points.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    shares = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    framed: Ints = np.rint(_MARGIN + shares * (np.array([WIDTH, HEIGHT]) - 2 * _MARGIN)).astype(int)
    return framed


def _sample(classes: list[str], units: Ints, labels: np.ndarray) -> Ints:
    """An even sample, which might hold no rare find, and some finds of each class."""
    chosen = [units[evenly(len(units), _SAMPLE)]]
    for label in classes[:_MOST_FINDS]:
        finds = units[labels[units] == label]
        chosen.append(finds[evenly(len(finds), max(1, _MOST_FINDS // len(classes)))])
    return np.unique(np.concatenate(chosen))
