from itertools import combinations

import numpy as np
import pytest

from fewbeat.core.leads import LIMB_LEADS, canonical_lead, complete_limb_leads

SPELLINGS = {
    "I": ["i", "Lead I", "Lead I (Einthoven)", "ECG_I", "DI", "Ableitung I"],
    "II": ["MLII", "ECG II", "ecg lead ii", "LeadII", "EKG-II", " II ", "II lead"],
    "aVR": ["AVR", "MDC_ECG_LEAD_AVR", "Lead aVR"],
    "V1": ["v1", "ECG V1", "V 1"],
}


@pytest.mark.parametrize("lead", SPELLINGS)
def test_spellings_of_a_standard_lead(lead):
    assert {canonical_lead(name) for name in SPELLINGS[lead]} == {lead}


@pytest.mark.parametrize("name", ["V", "MCL1", "ECG 1", "Lead 2", "-aVR", "Lead -aVR", "V4R", "V1-V2", "C3"])
def test_other_names_are_kept(name):
    assert canonical_lead(name) == name


@pytest.mark.parametrize("known", list(combinations(LIMB_LEADS, 2)))
def test_any_two_limb_leads_give_the_others(known):
    one, two = np.random.default_rng(0).normal(size=(2, 50))
    truth = {"I": one, "II": two, "III": two - one}
    truth |= {"aVR": -(one + two) / 2, "aVL": one - two / 2, "aVF": two - one / 2}
    signal, leads = complete_limb_leads(np.array([truth[name] for name in known]), known)
    assert set(leads) == set(truth)
    np.testing.assert_allclose(signal, [truth[name] for name in leads], atol=1e-12)
