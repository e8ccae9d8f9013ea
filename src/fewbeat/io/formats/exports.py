"""The text exports of Apple Watch, Polar, OpenSignals and Biopac, each known by its first lines."""

import io
import json
import re
from dataclasses import replace
from typing import Any, TextIO

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.io.channels import millivolts_per
from fewbeat.io.source import Source, from_arrays
from fewbeat.io.tables.columns import from_frame
from fewbeat.io.tables.layout import Layout, find_layout
from fewbeat.io.tables.titles import Title, noted_rate
from fewbeat.io.tables.values import read_values
from fewbeat.io.text import plain

_APPLE_RATE = re.compile(r"""\D*?(\d{3}(?:[.,]\d+)?)\s*[^\W\d]+[\s",;]*""")
# Millivolts across the converter's range, which is the supply voltage over the ECG sensor's gain.
_SPAN_MV = {"bitalino": 3300 / 1100, "biosignalsplux": 3000 / 1019, "channeller": 3000 / 1019}


def read_export(file: TextIO, head: list[str]) -> Source | None:
    """The recording, if the first lines are those of a device that needs its own reader."""
    if any("OpenSignals" in line for line in head[:2]):
        return _opensignals(file, head)
    if re.match(r"[^\n]*\n\S+ \w+/sample\W*\n\d+ channels?", "\n".join(head[:3])):
        return _biopac(file, head)
    return _apple_watch(file, head[:20])


def _biopac(file: TextIO, head: list[str]) -> Source:
    """AcqKnowledge lists each channel's name and unit. A row of sample counts lies under the titles."""
    count, layout = int(head[2].split()[0]), find_layout(head)
    about = [line.strip(" \t,;") for line in head[3 : 3 + 2 * count]]
    clock = [title for title in layout.titles[:1] if title.kind == "time"]
    titles = [*clock, *(Title("signal", *pair) for pair in zip(about[::2], about[1::2], strict=True))]
    first = 3 + 2 * count + ("CH" in head[3 + 2 * count])
    first += bool(re.fullmatch(r"\s*([\t,;]*[1-9]\d+\b)+[\s,;]*", head[first]))
    layout = layout._replace(above=head[:first], titles=titles + layout.titles[len(titles) :])
    return from_frame("Biopac", read_values(file, layout).frame, noted_rate(head[1:2]), layout.titles)


def _apple_watch(file: TextIO, head: list[str]) -> Source | None:
    """The keys are in the phone's language, so the header is known by its values: a watch, a rate, a unit."""
    last_words = [re.split("[,;\t]", line.rstrip(' ",;\t'))[-1].strip('" ') for line in head]
    unit_line = next((index for index, word in enumerate(last_words) if millivolts_per(word)), 0)
    if not re.search(r"\bWatch\d+,\d", "\n".join(head[:unit_line])):
        return None
    rate = next(filter(None, map(_APPLE_RATE.fullmatch, head[unit_line::-1])), None)
    # One value a line, so a comma in it is a decimal mark, and one after it a spreadsheet's padding.
    file.seek(0)
    file = io.StringIO(re.sub(r'(?m)"|[,; \t"]+$', "", file.read()))
    layout = Layout("\t", head[: unit_line + 1], ["number"], [Title("signal", "I", None)])
    fs = float(rate[1].replace(",", ".")) if rate else None
    values = read_values(file, layout).frame[0].to_numpy()
    return from_arrays("Apple Watch", [values], ["I"], [last_words[unit_line]], fs)


def _opensignals(file: TextIO, head: list[str]) -> Source:
    """A line of JSON describes each device. Their columns stand side by side, the analogue ones last."""
    devices = list(json.loads(next(line for line in head if "{" in line).strip("# \t")).values())
    ends = np.cumsum([len(device["column"]) for device in devices])
    titles = [Title("signal", None, None)] * ends[-1]
    frame = read_values(file, Layout(" ", head[:2], ["number"] * ends[-1], titles)).frame
    leads = [
        _opensignals_millivolts(frame[end + back].to_numpy(), device, back)
        for device, end in zip(devices, ends, strict=True)
        for back, sensor in enumerate(device["sensor"], start=-len(device["sensor"]))
        if sensor.upper().startswith("ECG")
    ]
    if not leads:
        raise FewbeatError("has no channel of the sensor type ECG. Set it in OpenSignals and export again.")
    count, fs = len(leads), devices[0]["sampling rate"]
    source = from_arrays("OpenSignals", leads, [None] * count, ["mV"] * count, fs)
    sensors = [sensor for device in devices for sensor in device["sensor"]]
    return replace(source, left_out=tuple(name for name in sensors if not name.upper().startswith("ECG")))


def _opensignals_millivolts(values: Floats, device: dict[str, Any], column: int) -> Floats:
    if device.get("convertedValues") or np.any(values % 1 > 0):
        return values
    if (span := converter_span_mv(device["device"])) is None:
        raise FewbeatError("holds raw counts of a device whose gain is unknown. Export converted values.")
    bits = device["resolution"]
    millivolts: Floats = (values / 2.0 ** (bits[column] if isinstance(bits, list) else bits) - 0.5) * span
    return millivolts


def converter_span_mv(device: str) -> float | None:
    return next((span for name, span in _SPAN_MV.items() if name in device), None)


def polar_titles(titles: list[Title], frame: Any) -> list[Title] | None:
    """The titles with their units, if they are those of Polar Sensor Logger or of ECG Logger."""
    names = [plain(title.name or "") for title in titles]
    if names[:4] == ["time", "ecg", "hr", "rr"] and frame[0].dtype.kind in "if" and frame[0].max() > 1e17:
        unit = "mV" if np.any(frame[1] % 1 > 0) else "uV"  # the strap sends whole microvolts
        return [titles[0]._replace(unit="ns"), titles[1]._replace(unit=titles[1].unit or unit), *titles[2:]]
    return titles if "sensortimestamp" in names and "ecg" in names else None
