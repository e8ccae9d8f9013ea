import numpy as np
import pytest

from fewbeat import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.grouping import find_groups, measure_oddness
from fewbeat.heads.readout import Readout, over_time
from fewbeat.heads.statements import STATEMENTS

CODES = list(STATEMENTS)


def given_by(*leads):
    base = SavedEncoder.open("base")
    (found,) = Readout(base.digest).probabilities(
        np.zeros((1, base.width), np.float32), np.isin(STANDARD_LEADS, leads)[None]
    )
    return {code for code, value in zip(CODES, found, strict=True) if 0 <= value <= 1}


def test_the_shipped_readout_was_made_for_the_shipped_base_and_no_other():
    assert Readout(SavedEncoder.open("base").digest).card.kind == "readout"
    with pytest.raises(FewbeatError, match="another encoder"):
        Readout(SavedEncoder.open("ssl").digest)


def test_a_statement_needs_its_leads_and_enough_cases():
    twelve = given_by(*STANDARD_LEADS)
    assert len(CODES) == 71 and len(twelve) >= 65 and "PRC(S)" not in twelve
    assert {"AFIB", "PVC", "1AVB"} <= given_by() <= given_by("II")
    assert not {"NORM", "IMI", "ASMI", "LVH", "LAFB", "CRBBB"} & given_by("II")
    limb = given_by(*STANDARD_LEADS[:6])
    assert {"IMI", "LAFB"} <= limb and not {"NORM", "ASMI", "LVH", "CRBBB"} & limb


def test_in_a_day_an_episode_counts_and_one_odd_window_does_not():
    windows = np.full((8640, len(CODES)), 0.01)
    windows[100, CODES.index("AFLT")] = 1
    windows[200:230, [CODES.index("AFIB"), CODES.index("LVH")]] = 0.9
    windows[300:400] = windows[:, CODES.index("NORM")] = np.nan
    found = dict(zip(CODES, over_time(windows), strict=True))
    assert found["AFIB"] == pytest.approx(0.9) and found["AFLT"] < 0.15 and found["LVH"] < 0.02
    assert np.isnan(found["NORM"])


def test_groups_follow_clusters_and_a_patients_own_records_are_no_company():
    rng, cluster = np.random.default_rng(0), np.repeat([0, 1, 2], [35, 20, 10])
    points = rng.normal(size=(65, 8)) + 30 * np.eye(8)[cluster]
    assert find_groups(points).tolist() == cluster.tolist()
    assert measure_oddness(points, np.arange(65)).max() < 3
    assert measure_oddness(points, np.minimum(np.arange(65), 55))[55:].min() > 5
