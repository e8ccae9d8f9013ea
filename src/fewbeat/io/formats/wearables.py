"""The text exports of Apple Watch, Polar and OpenSignals, each known by its first lines."""

import io
import json
import re
from collections.abc import Sequence
from typing import Any, TextIO

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.io.channels import millivolts_per
from fewbeat.io.source import Source, from_arrays
from fewbeat.io.tables.cells import ONE_COLUMN, WHITESPACE
from fewbeat.io.tables.layout import Layout
from fewbeat.io.tables.titles import Title
from fewbeat.io.tables.values import read_values
from fewbeat.io.text import plain

_APPLE_HEADER_LINES = 20
_APPLE_RATE = re.compile(r"""\D*?(\d{3}(?:[.,]\d+)?)\s*[^\W\d]+[\s",;]*""")
# Millivolts across the converter's range, which is the supply voltage over the ECG sensor's gain.
_OPENSIGNALS_SPAN_MV = {"bitalino": 3300 / 1100, "biosignalsplux": 3000 / 1019, "channeller": 3000 / 1019}


def read_export(file: TextIO, lines: Sequence[str]) -> Source | None:
    """The recording, if the first lines are those of a device that needs its own reader."""
    if lines and "OpenSignals" in lines[0]:
        return _opensignals(file, lines)
    return _apple_watch(file, lines[:_APPLE_HEADER_LINES])


def _apple_watch(file: TextIO, lines: Sequence[str]) -> Source | None:
    """The keys are in the phone's language, so the header is known by its values: a watch, a rate, a unit."""
    last_words = [line.rstrip(' ",;\t').rpartition(",")[2].rpartition(";")[2].strip('" ') for line in lines]
    unit_line = next((index for index, word in enumerate(last_words) if millivolts_per(word)), None)
    watch = next((index for index, line in enumerate(lines) if re.search(r"\bWatch\d+,\d", line)), None)
    if unit_line is None or watch is None or watch > unit_line:
        return None
    rate = next(filter(None, map(_APPLE_RATE.fullmatch, lines[watch + 1 : unit_line])), None)
    # One value a line, so a comma in it is a decimal mark, and one after it a spreadsheet's padding.
    text = "".join(line.replace('"', "").rstrip().rstrip(",; \t") + "\n" for line in file)
    layout = Layout(ONE_COLUMN, unit_line + 1, ["number"], [Title("signal", "I", None)])
    if not re.search(r"\d", text.split("\n", unit_line + 1)[-1]):
        raise FewbeatError("holds no samples. Export it again.")
    values = read_values(io.StringIO(text), layout)[0]
    fs = float(rate[1].replace(",", ".")) if rate else None
    return from_arrays("Apple Watch", [values], ["I"], [last_words[unit_line]], fs)


def _opensignals(file: TextIO, lines: Sequence[str]) -> Source:
    """A line of JSON describes each device. Their columns stand side by side."""
    devices = list(json.loads(lines[1].lstrip("# ")).values())
    width = sum(len(device["column"]) for device in devices)
    first_row = next(index for index, line in enumerate(lines) if not line.startswith("#"))
    layout = Layout(WHITESPACE, first_row, ["number"] * width, [Title("signal", None, None)] * width)
    columns = iter(read_values(file, layout).values())
    leads = []
    for device in devices:
        own = [next(columns) for _ in device["column"]]
        sensors = device["sensor"]  # the analogue channels, which come last
        for back, sensor in enumerate(sensors, start=-len(sensors)):
            if sensor.upper().startswith("ECG"):
                leads.append(_opensignals_millivolts(own[back], device, back))
    if not leads:
        raise FewbeatError(
            "has no channel of the sensor type ECG. Set the type in OpenSignals and export it again."
        )
    return from_arrays(
        "OpenSignals", leads, [None] * len(leads), ["mV"] * len(leads), devices[0]["sampling rate"]
    )


def _opensignals_millivolts(values: Floats, device: dict[str, Any], column: int) -> Floats:
    if device.get("convertedValues") or np.any(values % 1 > 0):
        return values
    span = next((span for name, span in _OPENSIGNALS_SPAN_MV.items() if name in device["device"]), None)
    if span is None:
        raise FewbeatError("holds raw counts of a device whose gain is unknown. Export converted values.")
    bits = device["resolution"]
    millivolts: Floats = (values / 2.0 ** (bits[column] if isinstance(bits, list) else bits) - 0.5) * span
    return millivolts


def as_polar(
    titles: Sequence[Title], columns: list[tuple[Title, Floats]]
) -> list[tuple[Title, Floats]] | None:
    """The columns with their units, if they are those of Polar Sensor Logger or of ECG Logger."""
    names = [plain(title.name or "") for title in titles]
    if "sensortimestamp" in names and "ecg" in names:
        return columns
    if names[:4] != ["time", "ecg", "hr", "rr"] or len(columns) < 2 or not np.any(columns[0][1][:1] > 1e17):
        return None
    (time, times), (ecg, values) = columns[:2]
    unit = "mV" if np.any(values % 1 > 0) else "uV"  # the strap sends whole microvolts
    return [(time._replace(unit="ns"), times), (ecg._replace(unit=ecg.unit or unit), values)]
