"""A recording drawn on ECG paper, as compact SVG: 25 mm/s, 10 mm/mV, one unit a millimetre."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from html import escape
from typing import TYPE_CHECKING, Literal

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS, complete_limb_leads
from fewbeat.core.recording import Recording
from fewbeat.signal.peaks import runs

if TYPE_CHECKING:
    from fewbeat.waves import Beats, Waves

WAVE_COLOURS = {"P": "#009e73", "QRS": "#e69f00", "T": "#0072b2"}
LEFT_MM = 10  # where the traces begin, after the calibration pulse
GRID = (
    '<pattern id="ecg-grid" width="5" height="5" patternUnits="userSpaceOnUse">'
    '<path d="M1 0v5M2 0v5M3 0v5M4 0v5M0 1h5M0 2h5M0 3h5M0 4h5" stroke="#f8dcdc" stroke-width=".1"/>'
    '<path d="M0 0h5v5h-5z" fill="none" stroke="#eeaaaa" stroke-width=".2"/></pattern>'
)


_MARGIN_MM = 5  # above for the beats' labels, below for the caption
_ABOVE_MV, _BELOW_MV = 1.5, 1.0
_MOST_MV = 10.0  # the range of a cart. Beyond it an artefact would make the paper metres tall.
_STEPS_PER_MM = 10  # traces are stored as whole tenths of a millimetre
_POINTS_PER_MM = 5
_STRAIGHT = 0.6  # a point this few steps from the line through its neighbours is left out


class Svg(str):
    """One `<svg>` element, which a notebook shows as a picture."""

    def _repr_svg_(self) -> str:
        return str(self)


@dataclass(frozen=True)
class _Panel:
    """A stretch of one lead, in mV about its median, on one row of the paper."""

    lead: str
    row: int
    start_s: float
    values: Floats

    @classmethod
    def cut(cls, lead: str, row: int, signal: Floats, fs: float, part: int = 0, parts: int = 1) -> "_Panel":
        start = len(signal) * part // parts
        values = signal[start : len(signal) * (part + 1) // parts]
        present = values[np.isfinite(values)]
        middle = np.partition(present, len(present) // 2)[len(present) // 2] if len(present) else 0
        return cls(lead, row, start / fs, values - middle)

    @property
    def drawn(self) -> Floats:
        return self.values.clip(-_MOST_MV, _MOST_MV)


class _Sheet:
    """The paper's size and scales. It grows at the top and bottom for tall complexes."""

    def __init__(self, panels: list[_Panel], duration_s: float, mm_per_s: float, mm_per_mv: float) -> None:
        self.duration_s, self.mm_per_s, self.mm_per_mv = duration_s, mm_per_s, mm_per_mv
        last_row, pitch = panels[-1].row, _whole_squares(mm_per_mv * (_ABOVE_MV + _BELOW_MV))
        tops = [mm_per_mv * np.fmax.reduce(p.drawn, initial=_ABOVE_MV) - pitch * p.row for p in panels]
        bottoms = [mm_per_mv * np.fmax.reduce(-p.drawn, initial=_BELOW_MV) + pitch * p.row for p in panels]
        above, below = _whole_squares(max(tops)), _whole_squares(max(bottoms) - pitch * last_row)
        self.baselines = [_MARGIN_MM + above + pitch * row for row in range(last_row + 1)]
        self.width = LEFT_MM + _whole_squares(max(duration_s * mm_per_s, 50))
        self.height = self.baselines[-1] + below + _MARGIN_MM

    def opening(self, title: str) -> str:
        page = f'd="M0 0h{self.width}v{self.height}H0z"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {self.width} {self.height}" '
            f'width="{self.width}mm" height="{self.height}mm" role="img" font-family="sans-serif" '
            f'font-size="3"><title>{_text(title or "ECG")}</title>{GRID}'
            f'<path {page} fill="#fff"/><path {page} fill="url(#ecg-grid)"/>'
        )

    def shade(self, spans_s: Floats, colour: str, last_row_only: bool) -> str:
        top = self.baselines[-1] - _ABOVE_MV * self.mm_per_mv if last_row_only else _MARGIN_MM
        shown = spans_s[(spans_s[:, 1] > 0) & (spans_s[:, 0] < self.duration_s)].clip(0, self.duration_s)
        boxes = "".join(
            f"M{left:.1f} {top:g}H{right:.1f}V{self.height - _MARGIN_MM}H{left:.1f}z"
            for left, right in (LEFT_MM + self.mm_per_s * shown).tolist()
        )
        return f'<path d="{boxes}" fill="{colour}" opacity=".2"/>'

    def traces(self, panels: list[_Panel], fs: float, colour: str = "#111") -> Iterator[str]:
        lines, ticks_and_pulses, mv = "", "", self.mm_per_mv
        for panel in panels:
            left, base = LEFT_MM + panel.start_s * self.mm_per_s, self.baselines[panel.row]
            lines += "".join(_line(base - mv * panel.drawn, left, self.mm_per_s / fs))
            yield from self._cuts(panel, left, base, fs)
            ticks_and_pulses += (
                f"M{left:g} {base - 4}v2m0 4v2" if panel.start_s else f"M1 {base}h2v-{mv:g}h5v{mv:g}h1"
            )
            yield f'<text x="{left + 1:g}" y="{base - mv:g}" font-weight="bold">{_text(panel.lead)}</text>'
        yield f'<g fill="none" stroke="{colour}" stroke-linejoin="round">'
        yield f'<path d="{ticks_and_pulses}" stroke-width=".25"/>'
        yield f'<path transform="scale({1 / _STEPS_PER_MM})" stroke-width="2.5" d="{lines}"/></g>'

    def _cuts(self, panel: _Panel, left: float, base: int, fs: float) -> Iterator[str]:
        """A red line wherever the trace runs past the limit, and how far it goes."""
        for sign in (1, -1):
            if (beyond := sign * panel.values > _MOST_MV).any():
                y, peak = base - sign * _MOST_MV * self.mm_per_mv, np.nanargmax(sign * panel.values)
                starts, stops = left + np.array(runs(beyond)) * self.mm_per_s / fs
                lines = "".join(f"M{a - 1:.1f} {y:g}H{b + 1:.1f}" for a, b in zip(starts, stops, strict=True))
                yield f'<path d="{lines}" stroke="#c00" stroke-width=".6"/>'
                x = min(left + peak * self.mm_per_s / fs + 2, self.width - 40)
                place = f'x="{x:.1f}" y="{y + 1 + 3 * sign:g}"'
                yield f'<text {place} fill="#c00">cut: reaches {panel.values[peak]:.1f} mV</text>'

    def labels(self, beats: "Beats", start_s: float) -> Iterator[str]:
        shown = slice(*np.searchsorted(beats.time_s, (start_s, start_s + self.duration_s)))
        for time_s, label in zip(beats.time_s[shown] - start_s, beats.label[shown], strict=True):
            style = 'fill="#555"' if label in ("N", "") else 'fill="#c00" font-weight="bold"'
            x = LEFT_MM + self.mm_per_s * time_s
            yield f'<text x="{x:.1f}" y="4" text-anchor="middle" {style}>{_text(label or "•")}</text>'

    def closing(self, start_s: float, title: str) -> str:
        caption = f"{self.mm_per_s:g} mm/s, {self.mm_per_mv:g} mm/mV"
        caption += f", from {timedelta(seconds=int(start_s))}" if start_s >= 1 else ""
        caption += f" · {title}" if title else ""
        return f'<text x="1" y="{self.height - 1.5}" fill="#555">{_text(caption)}</text></svg>'


def ecg_paper(
    recording: Recording,
    start_s: float = 0.0,
    duration_s: float = 10.0,
    *,
    layout: Literal["3x4", "rows"] = "3x4",
    leads: Sequence[str] | None = None,
    beats: "Beats | None" = None,
    waves: "Waves | None" = None,
    highlight_s: tuple[float, float] | None = None,
    title: str = "",
    mm_per_s: float = 25,
    mm_per_mv: float = 10,
) -> Svg:
    """Draw a recording on ECG paper. A notebook shows the result as a picture, and a file takes it as SVG.

    Args:
        recording: Only the stretch that is drawn is read.
        start_s: Where the stretch starts, in seconds.
        duration_s: Its length in seconds.
        layout: "3x4" is a cart's, with lead II beneath, and needs 12 leads or the 8 that give them.
            Any other recording gets a row for each lead, as with "rows".
        leads: Draw only these, in a row each.
        beats: From `find_beats`: their classes are written above the trace.
        waves: From `delineate` or `mark_intervals`: they are shaded.
        highlight_s: The start and end of a stretch to shade, in seconds from the recording's start.
        title: A caption.
        mm_per_s: The paper's speed.
        mm_per_mv: The gain.

    Example:
        >>> import fewbeat
        >>> ecg = fewbeat.simulate("ventricular-bigeminy").recording
        >>> ecg_paper(ecg, leads=["II"], beats=fewbeat.find_beats(ecg))[:4]
        '<svg'
    """
    fs, start_s = recording.fs, max(start_s, 0)
    samples = recording.samples(round(start_s * fs), round((start_s + duration_s) * fs))
    signal, names = complete_limb_leads(samples, recording.leads)
    signals = dict(zip(names, signal, strict=True))
    if absent := [name for name in leads or () if name not in signals]:
        raise FewbeatError(f"There is no lead {absent[0]!r} to draw. Choose from: {', '.join(names)}.")
    if is_cart := layout == "3x4" and leads is None and set(STANDARD_LEADS) <= set(names):
        panels = [
            _Panel.cut(name, i % 3, signals[name], fs, i // 3, 4) for i, name in enumerate(STANDARD_LEADS)
        ]
        panels.append(_Panel.cut("II", 3, signals["II"], fs))
    else:
        panels = [
            _Panel.cut(name, row, signals[name], fs) for row, name in enumerate(leads or recording.leads)
        ]
    sheet = _Sheet(panels, signal.shape[1] / fs, mm_per_s, mm_per_mv)
    parts = [sheet.opening(title)]
    if highlight_s:
        parts.append(sheet.shade(np.array([highlight_s]) - start_s, "#f0e442", is_cart))
    if waves:
        parts += [sheet.shade(waves.spans(wave) - start_s, hue, False) for wave, hue in WAVE_COLOURS.items()]
    parts += sheet.traces(panels, fs)
    if beats:
        parts += sheet.labels(beats, start_s)
    return Svg("".join([*parts, sheet.closing(start_s, title)]))


def beat_paper(beats: Sequence[Recording], leads: Sequence[str], colour: str = "#111") -> str:
    """One beat of each lead, side by side. A second of `beats` lies in grey beneath the first."""
    fs, length_s = beats[0].fs, beats[0].duration_s
    layers = []
    for beat in beats:
        signal, names = complete_limb_leads(beat.signal, beat.leads)
        signals = dict(zip(names, signal, strict=True))
        layers.append(
            [
                _Panel(name, 0, place * length_s, signals[name])
                for place, name in enumerate(leads)
                if name in signals
            ]
        )
    sheet = _Sheet([panel for layer in layers for panel in layer], len(leads) * length_s, 25, 10)
    drawn = [
        "".join(sheet.traces(layer, fs, hue)) for layer, hue in zip(layers, (colour, "#8b949e"), strict=False)
    ]
    return "".join([sheet.opening("Median beat"), *reversed(drawn), sheet.closing(0, "")])


def _whole_squares(mm: float) -> int:
    return 5 * int(np.ceil(mm / 5 - 1e-6))


def _line(y_mm: Floats, left_mm: float, mm_per_sample: float) -> Iterator[str]:
    """Path commands for one trace, broken at gaps."""
    y = y_mm * _STEPS_PER_MM
    for start, stop in zip(*runs(np.isfinite(y)), strict=True):
        kept = start + _telling_points(y[start:stop], round(1 / (mm_per_sample * _POINTS_PER_MM)))
        points = np.rint([(left_mm + kept * mm_per_sample) * _STEPS_PER_MM, y[kept]]).astype(int).T
        moves = " ".join(map(str, np.diff(points, axis=0).ravel().tolist())).replace(" -", "-")
        yield f"M{points[0, 0]} {points[0, 1]}l{moves or '0 0'}"


def _telling_points(y: Floats, group: int) -> np.ndarray:
    """The most extreme of each `group` of samples, so that peaks and pacing spikes keep their height."""
    kept = np.arange(len(y))
    if group > 1 and len(y) >= group:
        groups = y[: len(y) // group * group].reshape(-1, group)
        means = np.pad(groups.mean(axis=1), 1, mode="edge")
        expected = (means[:-2] + means[2:]) / 2
        kept = group * np.arange(len(groups)) + np.abs(groups - expected[:, None]).argmax(axis=1)
    for _ in range(2):
        off_line = np.abs(y[kept] - np.interp(kept, kept[::2], y[kept[::2]]))
        off_line[::2] = off_line[-1] = np.inf
        kept = kept[off_line > _STRAIGHT]
    return kept


def _text(words: str) -> str:
    """Safe inside XML, which also forbids control characters."""
    return escape("".join(letter if letter.isprintable() else " " for letter in words))
