"""The shapes of one patient's waves: a few lobes of a moving dipole, seen from the 12 leads."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import LIMB_LEADS
from fewbeat.signal.vcg import DOWER

# The 12 leads from I, II and V1 to V6.
TWELVE_LEADS = np.block([[np.array([*LIMB_LEADS.values()]), np.zeros((6, 6))], [np.zeros((6, 2)), np.eye(6)]])

# A lobe is its start, peak and end as shares of its wave, then its dipole in mV.
_P = np.array([(0, 0.38, 0.75, 0.03, 0.1, -0.055), (0.25, 0.65, 1, 0.065, 0.06, 0.035)])
_NORMAL_T = (0.3, 0.22, -0.17)
# Name: the QRS complex's range of durations, its four lobes, and the T wave's dipole.
_COMPLEXES = {
    "normal": (
        (0.075, 0.105),
        [
            (0, 0.17, 0.36, -0.12, -0.04, -0.16),
            (0.14, 0.36, 0.56, 0.35, 0.25, -0.33),
            (0.24, 0.47, 0.72, 0.95, 0.7, 0.25),
            (0.42, 0.66, 1, -0.2, -0.12, 0.72),
        ],
        _NORMAL_T,
    ),
    "rbbb": (
        (0.125, 0.16),
        [
            (0, 0.12, 0.25, -0.1, -0.03, -0.2),
            (0.1, 0.29, 0.48, 1.0, 0.65, -0.1),
            (0.24, 0.42, 0.62, -0.1, -0.05, 0.45),
            (0.42, 0.7, 1, -0.42, -0.12, -0.55),
        ],
        (0.28, 0.2, 0.04),
    ),
    "lbbb": (
        (0.135, 0.175),
        [
            (0, 0.1, 0.22, 0.06, 0.05, -0.1),
            (0.06, 0.36, 0.66, 0.7, 0.2, 1.25),
            (0.36, 0.62, 0.88, 0.8, 0.0, 0.75),
            (0.6, 0.8, 1, 0.25, -0.08, 0.2),
        ],
        (-0.24, 0.0, -0.42),
    ),
    "pre-excitation": (
        (0.125, 0.15),
        [
            (0, 0.48, 0.62, 0.45, 0.2, -0.25),
            (0.36, 0.54, 0.7, 0.3, 0.2, -0.3),
            (0.42, 0.6, 0.8, 0.9, 0.55, 0.1),
            (0.6, 0.77, 1, -0.15, -0.1, 0.45),
        ],
        (0.1, 0.12, -0.08),
    ),
}
SHAPES = (*_COMPLEXES, "left-axis", "right-axis", "long-qt", "st-elevation", "st-depression", "inverted-t")
_AXIS_TURNS = {"left-axis": -1.35, "right-axis": 1.1}  # radians, in the frontal plane
_DELTA_WAVE_S = 0.05


@dataclass(frozen=True)
class Lobes:
    """Humps that add up to a wave: (lobes, 3) start, peak and end as shares of it, and (lobes, 12) mV."""

    shares: Floats
    heights: Floats


@dataclass(frozen=True)
class Complex:
    qrs_s: float
    qrs: Lobes
    t: Lobes  # the T wave's own span is 0 to 1; the ST segment and the U wave lie outside it
    st: Floats  # mV in each lead


@dataclass(frozen=True)
class Heart:
    p_s: float
    atrial: tuple[Lobes, ...]  # indexed by Atrial
    complexes: tuple[Complex, ...]  # indexed by Beat
    qtc_s: float
    t_share: float  # how much of the time from the end of the QRS to the end of the T is the T wave
    early_s: float  # how much sooner than scheduled a conducted QRS begins
    spike: Floats  # a pacemaker's, mV in each lead


def draw_heart(shape: str, rng: Generator, variety: float = 1.0) -> Heart:
    """Draw a patient with one of SHAPES. `variety` scales how far patients stray from the textbook."""
    if shape not in SHAPES:
        raise FewbeatError(f"There is no simulated shape {shape!r}. Choose from: {', '.join(SHAPES)}.")
    body = _Body(rng, variety)
    conducted = body.conducted(shape)
    focus = body.ventricular(rng.standard_normal(3))
    fusion = _blend(conducted, focus, rng.uniform(0.3, 0.6))
    second_focus = body.ventricular(rng.standard_normal(3))
    paced = body.ventricular(np.array((0.1, -0.8, 0.7)) + 0.2 * rng.standard_normal(3))
    return Heart(
        p_s=rng.uniform(0.085, 0.118),
        atrial=body.atrial_waves(),
        complexes=(
            conducted,
            conducted,
            conducted,
            body.conducted("rbbb"),
            focus,
            second_focus,
            fusion,
            paced,
        ),
        qtc_s=rng.uniform(0.5, 0.58) if shape == "long-qt" else 0.405 + 0.03 * variety * rng.uniform(-1, 1),
        t_share=rng.uniform(0.55, 0.72),
        early_s=_DELTA_WAVE_S if shape == "pre-excitation" else 0.0,
        spike=body.leads @ rng.normal((0.2, -0.8, 0.3), 0.3),
    )


class _Body:
    """Draws waves as one patient's electrodes see them."""

    def __init__(self, rng: Generator, variety: float) -> None:
        self.rng, self.variety = rng, variety
        placed = DOWER + 0.07 * variety * rng.standard_normal(DOWER.shape)
        size = np.exp(0.16 * variety * rng.standard_normal())
        self.leads = size * TWELVE_LEADS @ placed @ _frontal_turn(0.2 * variety * rng.standard_normal())

    def lobes(self, table: Floats, spread: float = 0.17) -> Lobes:
        """Vary the lobes' peak times and dipoles, and project them on the leads."""
        shares, dipoles = table[:, :3].copy(), table[:, 3:]
        noise = self.variety * self.rng.standard_normal((len(table), 4))
        shares[:, 1] += 0.03 * noise[:, 0].clip(-3, 3) * (shares[:, 2] - shares[:, 0])
        sizes = np.sqrt((dipoles**2).sum(axis=1, keepdims=True))
        return Lobes(shares, (dipoles + spread * sizes * noise[:, 1:]) @ self.leads.T)

    def conducted(self, shape: str) -> Complex:
        durations, rows, t_dipole = _COMPLEXES.get(shape, _COMPLEXES["normal"])
        table, t = np.array(rows), np.array(t_dipole) * self.rng.uniform(0.6, 1.25)
        if shape in _AXIS_TURNS:
            table[:, 3:] = table[:, 3:] @ _frontal_turn(_AXIS_TURNS[shape]).T * 0.75
        st = t * self.rng.uniform(0.05, 0.3)
        if shape == "st-elevation":  # anterior or inferior
            st = np.array(((0.05, -0.04, -0.3), (-0.05, 0.3, 0.08))[self.rng.integers(2)])
        elif shape == "st-depression":
            st, t = np.array((-0.15, -0.11, 0.03)), t * self.rng.uniform(-0.3, 0.7)
        elif shape == "inverted-t":
            st, t = -0.5 * st, -t
        return self._complex(self.rng.uniform(*durations), table, t, st)

    def ventricular(self, direction: Floats) -> Complex:
        """A slow, broad complex from one focus, with its T wave pointing the other way."""
        main = direction / np.linalg.norm(direction) * self.rng.uniform(0.9, 1.7)
        shares = [(0, 0.2, 0.45), (0.08, 0.42, 0.72), (0.3, 0.58, 0.88), (0.6, 0.82, 1)]
        sizes = self.rng.uniform((-0.15, 0.6, 0.2, -0.3), (0.35, 1.0, 0.8, 0.2))
        table = np.column_stack([shares, np.outer(sizes, main)])
        t = -main * self.rng.uniform(0.22, 0.42)
        return self._complex(self.rng.uniform(0.125, 0.185), table, t, t * self.rng.uniform(0.25, 0.55))

    def _complex(self, qrs_s: float, table: Floats, t: Floats, st: Floats) -> Complex:
        """The T wave has an early and a late lobe, which make it two-phase in leads where they differ."""
        u = t * self.rng.uniform(0, 0.1) * self.variety
        rows = [(0, 0.45, 0.85, *0.35 * t), (0.08, 0.6, 1, *0.7 * t), (0.95, 1.35, 1.9, *u)]
        return Complex(qrs_s, self.lobes(table), self.lobes(np.array(rows), 0.22), self.leads @ st)

    def atrial_waves(self) -> tuple[Lobes, ...]:
        """Flutter and fibrillation waves span one atrial cycle and reach into the next."""
        rng = self.rng
        focus = rng.normal(0, 0.065, 3)
        ectopic = [(0, 0.4, 0.75, *focus), (0.2, 0.6, 0.95, *0.7 * focus)]
        retrograde = [(0, 0.35, 0.7, 0, -0.09, -0.04), (0.1, 0.45, 0.8, 0.01, -0.06, -0.02)]
        saw = np.array((0.02, -0.25, -0.08)) * rng.uniform(0.45, 1.3) * rng.choice((1, 1, 1, -0.8))
        flutter = [(0, 0.68, 1, *saw), (0.7, 1.0, 1.45, *-0.45 * saw)]
        ripple = np.array((0.01, 0.05, -0.06)) * rng.uniform(0.3, 1.6)
        fibrillation = [(0, 0.4, 0.8, *ripple), (0.5, 0.9, 1.4, *-ripple)]
        others = (self.lobes(np.array(rows), 0.25) for rows in (ectopic, retrograde, flutter, fibrillation))
        return (self.lobes(_P), *others)


def _frontal_turn(angle: float) -> Floats:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([(cos, -sin, 0), (sin, cos, 0), (0, 0, 1)])


def _blend(conducted: Complex, other: Complex, share: float) -> Complex:
    def mix(a: Lobes, b: Lobes) -> Lobes:
        return Lobes(np.vstack([a.shares, b.shares]), np.vstack([a.heights * (1 - share), b.heights * share]))

    return Complex(
        conducted.qrs_s + share * (other.qrs_s - conducted.qrs_s),
        mix(conducted.qrs, other.qrs),
        mix(conducted.t, other.t),
        conducted.st + share * (other.st - conducted.st),
    )
