"""A run's loss and collapse curves, as a table and as a picture."""

from pathlib import Path

import numpy as np

from fewbeat.io.output import write_csv

_PANELS = {"loss": "Loss", "rank": "Rank (1 is collapse)", "spread": "Spread (0 is collapse)"}
_POINTS = 200
_WIDTH, _HEIGHT, _MARGIN = 240, 150, 50


def save_curves(history: list[dict[str, float]], folder: Path) -> None:
    """Write curves.csv, with a row for each step, and curves.svg."""
    names = list(history[0])
    rows = ([step, *(row[name] for name in names)] for step, row in enumerate(history, start=1))
    write_csv(folder / "curves.csv", ["step", *names], rows)
    panels = [
        f'<g transform="translate({_MARGIN + place * (_WIDTH + _MARGIN)} 30)">'
        f"{_panel(title, np.array([row[name] for row in history]))}</g>"
        for place, (name, title) in enumerate(_PANELS.items())
    ]
    (folder / "curves.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{len(panels) * (_WIDTH + _MARGIN) + 20}" '
        f'height="{_HEIGHT + 60}" font-family="sans-serif" font-size="11" style="background:white">'
        f"{''.join(panels)}</svg>\n",
        encoding="utf-8",
    )


def _panel(title: str, values: np.ndarray) -> str:
    means = np.array([part.mean() for part in np.array_split(values, min(_POINTS, len(values)))])
    low, high = means.min(), means.max()
    heights = _HEIGHT * (high - means) / (high - low or 1)
    points = " ".join(
        f"{x:.1f},{y:.1f}" for x, y in zip(np.linspace(0, _WIDTH, len(means)), heights, strict=True)
    )
    return (
        f'<text y="-10" font-weight="bold">{title}</text>'
        f'<path d="M0 0V{_HEIGHT}H{_WIDTH}" fill="none" stroke="#888"/>'
        f'<polyline points="{points}" fill="none" stroke="#1f5fa8" stroke-width="1.5"/>'
        f'<g text-anchor="end"><text x="-4" y="8">{high:.3g}</text>'
        f'<text x="-4" y="{_HEIGHT}">{low:.3g}</text>'
        f'<text x="{_WIDTH}" y="{_HEIGHT + 16}">step {len(values)}</text></g>'
    )
