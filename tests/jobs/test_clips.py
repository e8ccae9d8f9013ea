import numpy as np
import pytest

import fewbeat
from fewbeat.datasets.simulator import simulate
from fewbeat.run.run import Run


def recording(seed, *plan):
    parts = [simulate(rhythm, duration_s=length, fs=100, leads=["II"], seed=seed) for rhythm, length in plan]
    return fewbeat.Recording(np.hstack([part.recording.signal for part in parts]), 100, ["II"])


@pytest.mark.parametrize("taught_s", [10, 27])
def test_an_event_does_not_vanish_in_a_longer_clip(taught_s, tmp_path):
    counts = {"sinus": 50, "svt": 8}
    folder = {
        f"{rhythm}{seed}": recording(seed, (rhythm, taught_s))
        for rhythm, count in counts.items()
        for seed in range(count)
    }
    run = fewbeat.teach(folder, {f"svt{seed}": "SVT" for seed in range(5)}, tmp_path)
    assert set(run.table().query("label == 'SVT'")["record"]) <= {f"svt{seed}" for seed in range(8)}
    clips = {
        f"event at {at}": recording(2, ("sinus", at), ("svt", 9), ("sinus", 18 - at)) for at in (2, 5, 15)
    }
    found = fewbeat.predict(run, clips | {"calm": recording(70, ("sinus", 27))})
    assert dict(zip(found["record"], found["label"], strict=True)) == dict.fromkeys(clips, "SVT") | {
        "calm": "none"
    }
    np.testing.assert_allclose(Run.load(tmp_path).predictions.records.scores, run.predictions.records.scores)
