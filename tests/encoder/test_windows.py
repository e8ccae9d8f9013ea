import numpy as np

from fewbeat.core.card import Conditioning
from fewbeat.datasets.simulator import simulate
from fewbeat.encoder.windows import Stretch, make_window, make_windows

LEADS = ["I", "II", "V6"]
FAULTS = (
    lambda lead, rng: lead,
    lambda lead, rng: 0 * lead,
    lambda lead, rng: -lead,
    lambda lead, rng: lead.clip(-0.15, 0.15),
    lambda lead, rng: 0.03 * lead,
    lambda lead, rng: lead + 0.2 * rng.normal(size=lead.shape),
    lambda lead, rng: np.where(np.arange(lead.shape[-1]) < 700, np.nan, lead),
)


def test_a_window_is_the_same_whatever_its_neighbours():
    rng, stretches = np.random.default_rng(0), []
    for seed in range(28):
        rhythm, duration_s = ("sinus", "ventricular-tachycardia")[seed % 3 == 0], 2 if seed == 9 else 10
        signal = simulate(rhythm, fs=250, leads=LEADS, duration_s=duration_s, seed=seed).recording.signal
        rows = [0, 1, 2, slice(None)][seed % 4]
        signal[rows] = FAULTS[seed % 7](signal[rows], rng)
        stretches.append(Stretch(signal, 250, LEADS))
    together = list(make_windows(stretches, Conditioning()))
    assert len({flag.partition(":")[0] for window in together for flag in window.flags}) >= 7
    for stretch, window in zip(stretches, together, strict=True):
        alone = make_window(stretch.signal, 250, LEADS, Conditioning())
        assert window.flags == alone.flags
        np.testing.assert_allclose(window.views, alone.views, atol=1e-6)
