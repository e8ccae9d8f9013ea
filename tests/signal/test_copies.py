import numpy as np
import pytest

from fewbeat import Recording
from fewbeat.core.card import Conditioning
from fewbeat.datasets.simulator import simulate
from fewbeat.signal.conditioning import condition
from fewbeat.signal.copies import find_copies, landmarks


def firsts(*recordings):
    return find_copies([landmarks(each) for each in recordings], recordings.__getitem__)


def lead_two(rhythm="sinus", **settings):
    return simulate(rhythm, fs=500, leads=["II"], **settings).recording


@pytest.mark.parametrize(
    ("change", "fs"),
    [
        (lambda signal: signal + 0.75, 500),
        (lambda signal: np.round(0.37 * signal, 3), 500),
        (lambda signal: -2 * signal, 500),
        (lambda signal: 1.5 * signal[:, 160_123:165_123] - 0.2, 500),
        (lambda signal: condition(signal[:, :30_000], 500, Conditioning(128, None, None)), 128),
    ],
    ids=["offset", "gain", "inverted", "excerpt", "resampled"],
)
def test_a_changed_copy_is_found(change, fs):
    whole, other = (lead_two(duration_s=400, seed=seed) for seed in (1, 2))
    copy = Recording(change(whole.signal), fs, ["II"])
    assert firsts(other, whole, copy) == [0, 1, 1]
    assert firsts(copy, other, whole) == [0, 1, 0]


def test_two_excerpts_are_linked_only_by_the_whole():
    whole = lead_two(duration_s=60, seed=3)
    start, end = (Recording(part, 500, ["II"]) for part in np.split(whole.signal, 2, axis=1))
    assert firsts(start, end) == [0, 1] and firsts(start, end, whole) == [0, 0, 0]


def test_alike_rhythms_flat_lines_and_scraps_are_not_copies():
    scraps = [Recording(np.full(length, value), 500) for length in (3, 5000) for value in (0, 1, np.nan)]
    recordings = [*(lead_two("paced", seed=seed) for seed in range(40)), *scraps]
    assert firsts(*recordings) == list(range(len(recordings)))
