import math
from dataclasses import astuple

import numpy as np
import pytest

from fewbeat.datasets.simulator import simulate
from fewbeat.waves import Waves, delineate, measure_intervals

BEAT = {"P": (-0.16, -0.06), "QRS": (0, 0.09), "T": (0.2, 0.36)}


def marks(*beats, gaps_s=()):
    rows = [(wave, time_s + on, time_s + off) for time_s, beat in beats for wave, (on, off) in beat.items()]
    wave, onset, offset = map(np.array, zip(*rows, strict=True))
    return Waves(wave, onset, (onset + offset) / 2, offset, np.reshape(gaps_s, (-1, 2)))


def test_the_formulas():
    found = measure_intervals(marks(*((1 + 0.64 * i, BEAT) for i in range(8))))
    assert astuple(found) == pytest.approx((93.75, 160, 90, 360, 360 / 0.64 ** (1 / 3), 450))


def test_a_gap_is_not_a_slow_beat():
    waves = marks(*((time_s, BEAT) for time_s in (1, 2, 5, 6)), gaps_s=[(2.6, 4.5)])
    assert measure_intervals(waves).heart_rate_bpm == pytest.approx(60)


def test_broad_ectopic_beats_do_not_widen_qrs_or_qt():
    broad = {"QRS": (0, 0.17), "T": (0.2, 0.45)}
    found = measure_intervals(marks(*((1 + i, (broad, BEAT)[i % 2]) for i in range(7))))
    assert (found.pr_ms, found.qrs_ms, found.qt_ms) == pytest.approx((160, 90, 360))


def test_no_waves_no_figures():
    assert all(map(math.isnan, astuple(measure_intervals(Waves.join([])))))


@pytest.mark.parametrize("rhythm", ["atrial-fibrillation", "av-block-3"])
def test_no_pr_without_conducted_p_waves(rhythm):
    found = measure_intervals(delineate(simulate(rhythm, duration_s=30, fs=200).recording))
    assert math.isnan(found.pr_ms) and found.qt_ms > 250


def test_abnormal_intervals_read_as_abnormal():
    def measured(*arguments):
        return measure_intervals(delineate(simulate(*arguments, bpm=70).recording))

    normal = measured()
    assert normal.heart_rate_bpm == pytest.approx(70, abs=2)
    assert normal.pr_ms < 200 < measured("av-block-1").pr_ms
    assert normal.qrs_ms < 120 < measured("sinus", "lbbb").qrs_ms
    assert normal.qtc_fridericia_ms < 460 < measured("sinus", "long-qt").qtc_fridericia_ms
