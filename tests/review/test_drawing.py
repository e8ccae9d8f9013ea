import pytest

import fewbeat
from fewbeat.review import drawing


@pytest.mark.parametrize(("seconds", "start_s"), [(10, 0), (120, 45)])
def test_the_shaded_waves_span_the_printed_qt(monkeypatch, seconds, start_s):
    shaded = []
    monkeypatch.setattr(drawing, "ecg_paper", lambda *_, waves, **__: shaded.append(waves))
    recording = fewbeat.simulate("sinus", "long-qt", duration_s=seconds, leads=["II", "V5"]).recording
    page = drawing.draw(recording, drawing.View(start_s, waves=True), is_long=seconds > 60)
    onset_s = shaded[0].spans("QRS")[1, 0]
    offset_s = min(time_s for time_s in shaded[0].spans("T")[:, 1] if time_s > onset_s)
    assert start_s < onset_s < start_s + 3
    assert f"QT {round(1000 * (offset_s - onset_s))} ms" in page["intervals"]
