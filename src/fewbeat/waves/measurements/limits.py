"""What a recording cannot support, and the quality flags that say why a value is empty."""

import math
from collections.abc import Sequence

from fewbeat.core.recording import NOT_IN_MILLIVOLTS, Recording
from fewbeat.waves.measurements.amplitudes import AXIS_COLUMNS
from fewbeat.waves.measurements.rules import Rules
from fewbeat.waves.measurements.shape import INTERVAL_COLUMNS, SPREAD_COLUMNS

LOW_RATE = "rate too low for intervals"
NO_TYPICAL_BEAT = "no typical beat"
UNCLEAR_T = "no clear end of T"

_DURATION_COLUMNS = {name for name in (*INTERVAL_COLUMNS, "p_ms", *SPREAD_COLUMNS) if name.endswith("_ms")}


def limits_of(recording: Recording, rules: Rules) -> tuple[str, ...]:
    """The flags that hold for the whole recording."""
    return (*recording.notes, LOW_RATE) if recording.fs < rules.slowest_rate_hz else recording.notes


def supported(values: dict[str, float], columns: Sequence[str], limits: Sequence[str]) -> dict[str, float]:
    """Those columns, with NaN for what was not measured and for what the limits rule out."""
    row = {name: float(values.get(name, math.nan)) for name in columns}
    if LOW_RATE in limits:
        row |= {name: math.nan for name in columns if name in _DURATION_COLUMNS or name.endswith("_mv")}
    if NOT_IN_MILLIVOLTS in limits:
        row |= {name: math.nan for name in columns if name in AXIS_COLUMNS or name.endswith("_mv")}
    return row


def why_empty(values: dict[str, float], is_readable: bool) -> tuple[str, ...]:
    """The flag for a readable signal that has no intervals, or no QT."""
    if not is_readable:
        return ()
    if "qrs_ms" not in values:
        return (NO_TYPICAL_BEAT,)
    return (UNCLEAR_T,) if math.isnan(values["qt_ms"]) else ()
