"""The contract that every shipped encoder keeps."""

import numpy as np
import pytest

import fewbeat
from fewbeat.core.card import SHIPPED, Card
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.core.recording import Recording
from fewbeat.datasets import holdout, vfdb
from fewbeat.datasets.simulator import simulate
from fewbeat.encoder.saved import SHIPPED_ENCODERS
from fewbeat.recipes.encoders.shipping import SIGNAL_TARGETS
from fewbeat.training.export import load_network


@pytest.fixture(params=SHIPPED_ENCODERS)
def embed(request):
    return fewbeat.Encoder(request.param).transform


@pytest.fixture(params=["base", "ssl"])
def embed_with_gaps(request):
    """The papers' encoders are not told where samples are missing."""
    return fewbeat.Encoder(request.param).transform


def ecg(seed=0, **settings):
    return simulate(seed=seed, noise_mv=0, **settings).recording


def gap(embed, first, second):
    """The distance between two recordings, as a share of that between two patients."""
    one, other, stranger = embed([first, second, ecg(seed=77)])
    return np.linalg.norm(one - other) / np.linalg.norm(one - stranger)


def test_the_batch_does_not_matter(embed):
    recordings = [ecg(seed, duration_s=length) for seed, length in enumerate((10, 4, 10, 33, 12.3))]
    assert np.allclose(embed(recordings), [embed(recording)[0] for recording in recordings], atol=1e-4)


def test_lead_order_and_derivable_leads_do_not_matter(embed):
    whole = ecg()
    assert gap(embed, whole, Recording(whole.signal[::-1], 500, whole.leads[::-1])) < 1e-3
    assert gap(embed, whole, ecg(leads=INDEPENDENT_LEADS)) < 1e-3


@pytest.mark.parametrize("fs", [130.17, 250, 513.625, 1000])
def test_the_rate_hardly_matters(embed, fs):
    assert np.median([gap(embed, ecg(seed), ecg(seed, fs=fs)) for seed in range(3)]) < 0.15


def test_a_dead_lead_is_left_out(embed):
    whole = ecg()
    dead = Recording(whole.signal * (np.array(whole.leads) != "V3")[:, None], 500, whole.leads)
    assert (
        gap(embed, dead, fewbeat.read(whole, use_leads=[name for name in whole.leads if name != "V3"])) < 1e-3
    )
    assert gap(embed, whole, dead) < 0.4


@pytest.mark.parametrize("names", [["ECG"], ["MCL1", "V"], ["II", "V"], ["V4"], ["I", "aVF"]])
@pytest.mark.parametrize("encoder", [name for name in SHIPPED_ENCODERS if name != "nerula"])
def test_any_leads_tell_fibrillation_from_sinus_rhythm(encoder, names):
    """nerula gets only 70 to 80% right here, and its card says that it is weak at this."""
    embed = fewbeat.Encoder(encoder).transform

    def strips(rhythm):
        made = (ecg(seed, rhythm=rhythm, leads=["II", "V1"][: len(names)]) for seed in range(10))
        return embed([Recording(each.signal, 500, names) for each in made])

    features, labels = np.stack([strips("sinus"), strips("atrial-fibrillation")], axis=1), np.tile([0, 1], 5)
    head = fewbeat.FewShotClassifier(closed=True).fit(np.concatenate(features[:5]), labels)
    assert head.score(np.concatenate(features[5:]), labels) >= 0.9


@pytest.mark.parametrize("leads", [["II"], INDEPENDENT_LEADS])
def test_a_gap_is_not_a_pause(embed_with_gaps, leads):
    embed = embed_with_gaps

    def strips(rhythm, seeds):
        return [simulate(rhythm, leads=leads, seed=seed).recording for seed in seeds]

    examples = embed([*strips("sinus", range(5)), *strips("sinus-pauses", range(5))])
    head = fewbeat.FewShotClassifier(closed=True).fit(examples, np.repeat(["sinus", "pauses"], 5))
    broken = strips("sinus", range(10, 18))
    for start, each in enumerate(broken, 1):
        each.signal[:, 500 * start : 500 * start + 600] = np.nan
    assert set(head.predict(embed(broken))) == {"sinus"}
    assert (head.predict(embed(strips("sinus-pauses", range(10, 18)))) == "pauses").mean() > 0.8


@pytest.mark.parametrize("padding", [np.nan, 0.0])
@pytest.mark.parametrize("rhythm_strip", [["II"], []])
def test_leads_that_take_turns_as_on_paper_all_count(embed_with_gaps, padding, rhythm_strip):
    """The classes differ in V4 to V6 alone, which are there for the last 2.5 s."""
    embed = embed_with_gaps
    leads, turned = ecg().leads, np.arange(16) % 2
    signals = [
        ecg(seed).signal * np.where((np.arange(12) >= 9) & turned[seed], -1, 1)[:, None] for seed in range(16)
    ]
    shown = (np.arange(12)[:, None] // 3 == np.arange(5000) // 1250) | np.isin(leads, rhythm_strip)[:, None]
    examples = embed([Recording(signal, 500, leads) for signal in signals[:10]])
    on_paper = embed([Recording(np.where(shown, signal, padding), 500, leads) for signal in signals[10:]])
    assert fewbeat.FewShotClassifier(closed=True).fit(examples, turned[:10]).score(on_paper, turned[10:]) == 1


def test_real_fibrillation_is_not_refused(embed, real_data):
    marked = vfdb.load("422")
    start_s, end_s = max(marked.stretches("VF"), key=lambda span: span[1] - span[0])
    lead = marked.recording.samples(round(250 * start_s), round(250 * end_s))[0]
    strips = [Recording(strip, 250) for strip in lead[: len(lead) // 2500 * 2500].reshape(-1, 2500)]
    assert np.isnan(embed(strips)[:, 0]).mean() <= 0.1


def test_no_signal_gives_a_row_of_nan(embed):
    assert np.isnan(embed(Recording(np.zeros(5000), 500, ["II"]))).all()


@pytest.mark.parametrize(
    "folder", sorted(path.parent for path in SHIPPED.glob("*/card.json")), ids=lambda path: path.name
)
def test_no_shipped_model_saw_what_it_may_not(folder, real_data):
    card = Card.load(folder)
    assert card.seen and card.data and card.weak_spots
    holdout.check_shippable(card)


def test_the_guard_refuses_a_test_record_and_a_test_class(real_data):
    card = Card.load(SHIPPED / "base")
    assert len(card.seen["ptbxl"]) > 0.99 * len(holdout.trainable("ptbxl")) == 0.99 * 16_406
    for change in (
        {"seen": {"ptbxl": ["9"]}},
        {"seen": {"cinc2017": ["A01176"]}},
        {"seen": {"chapman": ["JS00001"]}},
        {"targets": ["WPW"]},
    ):
        with pytest.raises(fewbeat.FewbeatError, match="may not"):
            holdout.check_shippable(Card(**vars(card) | change))


def test_ssl_was_taught_no_label_and_the_weights_are_small():
    assert Card.load(SHIPPED / "ssl").targets == SIGNAL_TARGETS
    assert {"AFIB", "NORM", "sex", "age", "CinC 2017 A"} <= set(Card.load(SHIPPED / "base").targets)
    assert load_network(SHIPPED / "ssl").read_findings is None
    assert all(Card.load(SHIPPED / name).parameters < 2e6 for name in SHIPPED_ENCODERS)
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 30e6
