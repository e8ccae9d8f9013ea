import re
from xml.etree import ElementTree

import numpy as np
import pytest

from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.datasets.simulator import simulate
from fewbeat.paper import LEFT_MM, ecg_paper
from fewbeat.waves import Beats


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall("{*}text")]


def traces_mm(svg):
    path = ElementTree.fromstring(svg).find(".//{*}path[@transform]").get("d")
    lines = [np.array(re.findall(r"-?\d+", line), int).reshape(-1, 2) for line in path.split("M")[1:]]
    return [line.cumsum(axis=0) / 10 for line in lines]


@pytest.mark.parametrize(("mm_per_s", "mm_per_mv"), [(25, 10), (50, 20)])
def test_the_scale_is_true_and_a_spike_survives(mm_per_s, mm_per_mv):
    signal = np.zeros(10_000)
    signal[4000] = -3
    svg = ecg_paper(Recording(signal, 1000), mm_per_s=mm_per_s, mm_per_mv=mm_per_mv)
    (trace,) = traces_mm(svg)
    x, y = trace[trace[:, 1].argmax()]
    assert (x - LEFT_MM, y - trace[0, 1]) == pytest.approx((4 * mm_per_s, 3 * mm_per_mv), abs=0.1)
    assert y < float(ElementTree.fromstring(svg).get("viewBox").split()[3])


def test_layouts():
    recording = simulate().recording
    assert len(traces_mm(ecg_paper(recording))) == 13 and len(ecg_paper(recording)) < 25_000
    assert len(traces_mm(ecg_paper(recording, layout="rows"))) == 12
    assert texts(ecg_paper(simulate(leads=["I", "II"]).recording, leads=["aVF"]))[0] == "aVF"
    with pytest.raises(FewbeatError, match="V9"):
        ecg_paper(recording, leads=["V9"])


def test_a_gap_breaks_the_line():
    signal = np.zeros((2, 1000))
    signal[0, 400:600] = signal[1] = np.nan
    assert len(traces_mm(ecg_paper(Recording(signal, 100)))) == 2


def test_text_stays_text():
    svg = ecg_paper(Recording(np.zeros(500), 100, ["<b>&"]), title="</svg><script>\x00")
    assert texts(svg) == ["<b>&", "25 mm/s, 10 mm/mV · </svg><script> "]


def test_only_the_beats_of_the_stretch_are_labelled():
    beats = Beats(np.array([3599.0, 3601.0, 3611.0]), np.array(["S", "V", "F"]))
    svg = ecg_paper(Recording(np.zeros(400_000), 100, ["II"]), 3600, beats=beats)
    assert texts(svg) == ["II", "V", "25 mm/s, 10 mm/mV, from 1:00:00"]


@pytest.mark.parametrize("row", [0, 1, 2])
@pytest.mark.parametrize(("peak_mv", "drawn_mv"), [(6.9, 6.9), (-6.9, -6.9), (25, 10)])
def test_a_tall_complex_is_drawn_whole_or_marked_as_cut(row, peak_mv, drawn_mv):
    signal = np.zeros((3, 1000))
    signal[row, 400:403] = peak_mv
    svg = ecg_paper(Recording(signal, 100))
    y = traces_mm(svg)[row][:, 1]
    assert max(y[0] - y, key=abs) == pytest.approx(10 * drawn_mv, abs=0.1)
    assert y.min() > 0 and y.max() < float(ElementTree.fromstring(svg).get("viewBox").split()[3])
    assert ("cut: reaches 25.0 mV" in texts(svg)) == (peak_mv != drawn_mv)


def test_a_notebook_shows_it_as_a_picture():
    paper = ecg_paper(simulate().recording)
    assert paper._repr_svg_() == paper and paper.startswith("<svg")
