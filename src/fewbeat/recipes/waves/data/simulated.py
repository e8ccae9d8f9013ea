"""Simulated patients, more varied than a textbook's, and real beats set to simulated rhythms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Floats
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.core.recording import Recording
from fewbeat.datasets.simulator import RHYTHMS, SHAPES, Atrial, Beat, Simulated, Timing, draw_timing, simulate
from fewbeat.datasets.simulator.heart import Heart, Lobes, draw_heart
from fewbeat.datasets.simulator.render import atrial_spans, ventricular_spans
from fewbeat.datasets.simulator.rhythms import add_ventricular_beats
from fewbeat.recipes.waves.data.marked import STORED_HZ, Marked, stored

_STRIP_S = 9.0
# The rhythms that public marks lack are drawn more often.
_OFTEN = {
    "atrial-flutter": 6,
    "svt": 4,
    "atrial-fibrillation": 4,
    "sinus-tachycardia": 3,
    "atrial-tachycardia": 3,
}
_RHYTHM_URN = [name for name in RHYTHMS for _ in range(_OFTEN.get(name, 1))]
_EXTREMES_BPM = {"svt": (230, 300), "ventricular-tachycardia": (200, 280), "sinus-bradycardia": (18, 38)}
_T_TAIL_S = 0.05
_SILENT = Lobes(np.array([(0, 0.5, 1)]), np.zeros((1, len(STANDARD_LEADS))))


def hard_timing(duration_s: float, rng: Generator) -> Timing:
    """Any rhythm, at times at an extreme rate, with ventricular beats thrown in, or with none at all."""
    rhythm = str(rng.choice(_RHYTHM_URN))
    extreme = rhythm in _EXTREMES_BPM and rng.random() < 0.2
    timing = draw_timing(rhythm, duration_s, rng, rng.uniform(*_EXTREMES_BPM[rhythm]) if extreme else None)
    if rhythm == "av-block-3" and rng.random() < 0.3:  # the escape pacemaker fails
        return replace(timing, beats_s=np.array([-2.0, duration_s + 1]), beat_kind=timing.beat_kind[:2])
    if not rhythm.startswith(("ventricular", "svt")) and rng.random() < 0.15:
        return add_ventricular_beats(timing, rng)
    return timing


def varied_heart(rng: Generator) -> Heart:
    heart = draw_heart(str(rng.choice(SHAPES)), rng, variety=rng.uniform(1, 2.4))
    size = np.exp(rng.normal(0, 0.35))
    return replace(heart, atrial=tuple(Lobes(wave.shares, size * wave.heights) for wave in heart.atrial))


def simulated_strips(count: int, slack_s: float, rng: Generator) -> list[Marked]:
    strips = []
    for _ in range(count):
        leads = ["II", *rng.choice([name for name in STANDARD_LEADS if name != "II"], 4, replace=False)]
        made = _simulate(hard_timing(_STRIP_S, rng), varied_heart(rng), leads, _STRIP_S, rng)
        strips.append(_as_marked(made, slack_s))
    return strips


def retimed_strips(sources: Sequence[Marked], count: int, slack_s: float, rng: Generator) -> list[Marked]:
    """Up to `count` strips, each of one beat from `sources`."""
    picked = (
        Template.pick(sources[int(index)], rng) for index in np.resize(rng.permutation(len(sources)), count)
    )
    return [
        _as_marked(template.play(hard_timing(_STRIP_S, rng), _STRIP_S, rng), slack_s)
        for template in (picked if sources else ())
        if template
    ]


@dataclass(frozen=True)
class Template:
    """One real sinus beat in one lead, 1 mV tall."""

    signal: Floats
    marks_s: Floats  # the onsets and offsets of P, QRS and T

    @classmethod
    def pick(cls, marked: Marked, rng: Generator) -> "Template | None":
        """A beat with its P and T waves and some room after it, if there is one."""
        assert marked.spans is not None
        rows = np.vstack([marked.spans[wave] for wave in ("P", "QRS", "T")])
        kinds = np.repeat(np.arange(3), [len(marked.spans[wave]) for wave in ("P", "QRS", "T")])
        order = np.argsort(rows[:, 0])
        rows, text = rows[order], "".join(map(str, kinds[order]))
        whole = [rows[at : at + 4].ravel() for at in range(len(text)) if text.startswith("0120", at)]
        fit = [
            m[:6] for m in whole if m[6] - m[5] > _T_TAIL_S and m[2] - m[0] < 0.3 and (np.diff(m) > 0).all()
        ]
        if not fit:
            return None
        marks_s, lead = fit[rng.integers(len(fit))], marked.signal[rng.integers(len(marked.signal))]
        beat = lead[round(marks_s[0] * STORED_HZ) : round(marks_s[5] * STORED_HZ)]
        return cls(lead.astype(np.float32) / max(float(np.ptp(beat)), 1e-3), marks_s)

    def play(self, timing: Timing, duration_s: float, rng: Generator) -> Simulated:
        """This beat wherever `timing` conducts one. The simulator supplies flutter and ectopic complexes."""
        heart = self._silenced(draw_heart("normal", rng, variety=1.8))
        made = _simulate(timing, heart, [str(rng.choice(("II", "II", "aVF", "V1", "I")))], duration_s, rng)
        time_s = np.arange(made.recording.n_samples) / STORED_HZ
        p_on, p_off, qrs_on, qrs_off, t_on, t_off = self.marks_s
        signal = made.recording.signal[0] * rng.uniform(0.5, 1.2)
        conducted = np.hstack(ventricular_spans(timing, heart))[timing.beat_kind <= Beat.ATRIAL_ECTOPIC]
        signal += self._repeat(np.array([qrs_on, qrs_off, t_on, t_off]), conducted, _T_TAIL_S, time_s)
        sinus = atrial_spans(timing, heart)[timing.atrial_kind == Atrial.SINUS]
        signal += self._repeat(np.array([p_on, p_off]), sinus, min(qrs_on - p_off, 0.04), time_s)
        return replace(made, recording=Recording(signal, STORED_HZ))

    def _silenced(self, heart: Heart) -> Heart:
        """A heart that keeps this beat's proportions, and draws neither its P wave nor its complex."""
        p_on, p_off, qrs_on, qrs_off, t_on, t_off = self.marks_s
        conducted = replace(
            heart.complexes[0], qrs_s=qrs_off - qrs_on, qrs=_SILENT, t=_SILENT, st=_SILENT.heights[0]
        )
        return replace(
            heart,
            p_s=p_off - p_on,
            t_share=min((t_off - t_on) / (t_off - qrs_off), 0.76),
            atrial=(_SILENT, *heart.atrial[1:]),
            complexes=(conducted, conducted, conducted, *heart.complexes[3:]),
        )

    def _repeat(self, source_s: Floats, targets_s: Floats, tail_s: float, time_s: Floats) -> Floats:
        """Warp a piece of the beat so that its marks fall on each row of `targets_s`."""
        if not len(targets_s):
            return np.zeros(len(time_s))
        knots_s = np.append(source_s, source_s[-1] + tail_s)
        room_s = np.append(targets_s[1:, 0] - targets_s[:-1, -1], tail_s).clip(1e-3, tail_s + 2e-3) - 5e-4
        targets_s = np.column_stack([targets_s, targets_s[:, -1] + room_s])
        place_s = np.interp(time_s, targets_s.ravel(), np.tile(knots_s, len(targets_s)))
        inside = np.searchsorted(targets_s[:, [0, -1]].ravel(), time_s) % 2
        recorded_s = np.arange(len(self.signal)) / STORED_HZ
        baseline = np.interp(place_s, knots_s[[0, -1]], np.interp(knots_s[[0, -1]], recorded_s, self.signal))
        warped: Floats = inside * (np.interp(place_s, recorded_s, self.signal) - baseline)
        return warped


def _simulate(timing: Timing, heart: Heart, leads: list[str], duration_s: float, rng: Generator) -> Simulated:
    return simulate(timing, heart, duration_s=duration_s, fs=STORED_HZ, leads=leads, noise_mv=0, seed=rng)


def _as_marked(made: Simulated, slack_s: float) -> Marked:
    """A P wave counts only if it stands clear of the QRS and of most of the T."""
    p, qrs, t = (made.waves[wave] for wave in ("P", "QRS", "T"))
    hides_from = np.sort(np.append(qrs[:, 0] + 0.02, t[:, 0]))
    hides_until = np.sort(np.append(qrs[:, 1] + 0.1, t @ (0.3, 0.7)))
    clear = np.searchsorted(hides_from, p[:, 1]) == np.searchsorted(hides_until, p[:, 0])
    spans = {"P": p[clear], "QRS": qrs, "T": t}
    known_s = (0.12, made.recording.duration_s - 0.12)
    return Marked(stored(made.recording), made.beats_s, spans, known_s, slack_s)
