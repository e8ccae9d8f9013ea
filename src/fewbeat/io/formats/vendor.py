"""SCP-ECG, GE MUSE and Philips Sierra, through ecgdatakit."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError, require
from fewbeat.io.formats.quiet import caught_warnings
from fewbeat.io.source import MAX_DOCUMENT_BYTES, Source, check_size, from_arrays

# Removing a name from an SCP file often breaks other checksums, so only those of the samples count.
_DAMAGED_SAMPLES = re.compile(r"CRC32 mismatch in lead .* \(rhythm\)|CRC mismatch in: .*Section [2356]\b")
_LEFT_UNREAD = re.compile(r"Additional rhythm waveform ignored|long-term rhythm data")


def open_file(path: Path) -> Source:
    record = _parse(path, "scp_ecg", "SCPECGParser")
    fs = 1e6 / record.raw_metadata["rhythm_sample_interval_us"]
    # The interval is in whole microseconds, so 300 Hz is stored as 300.03.
    fs = round(fs) if round(1e6 / round(fs)) == round(1e6 / fs) else fs
    leads = []
    for lead in record.leads:
        late = int(lead.annotations.get("start_sample", 1)) - 1
        check_size(8 * late, MAX_DOCUMENT_BYTES, "Check where its leads start.")
        leads.append(np.concatenate([np.full(max(late, 0), np.nan), _physical(lead)]))
    return _source("SCP-ECG", record, leads, fs)


def open_muse(path: Path) -> Source:
    record = _parse(path, "ge_muse_xml", "GEMuseXMLParser")
    return _source("GE MUSE", record, list(map(_physical, record.leads)), record.leads[0].sampling_rate)


def open_sierra(path: Path) -> Source:
    record = _parse(path, "sierra_xml", "SierraXMLParser")
    signal, fs = np.array(list(map(_physical, record.leads))), record.leads[0].sampling_rate
    return _source("Philips Sierra", record, list(without_calibration(signal, fs)), fs)


def without_calibration(signal: Floats, fs: float) -> Floats:
    """Cut off the last second of (leads, samples) in µV if it holds a square pulse of 1 mV in most leads."""
    second, edge = round(fs), max(1, round(0.02 * fs))
    last = signal[:, -second:]
    has_edge = (np.abs(np.abs(last[:, edge:] - last[:, :-edge]) - 1000) < 20).any(axis=1)
    is_pulse = has_edge & ((np.diff(last) == 0).mean(axis=1) > 0.15)
    return signal[:, :-second] if signal.shape[1] > second and is_pulse.mean() > 0.5 else signal


def _parse(path: Path, module: str, parser: str) -> Any:
    require("ecgdatakit", extra="vendor")
    with caught_warnings() as caught:
        record = getattr(import_module(f"ecgdatakit.parsing.parsers.{module}"), parser)().parse(path)
    if any(_DAMAGED_SAMPLES.search(str(warning.message)) for warning in caught):
        raise FewbeatError("has samples that do not match their checksum. Copy or export it again.")
    if not record.leads:
        raise FewbeatError("holds no rhythm waveform. Export it with the full recording.")
    has_more = any(_LEFT_UNREAD.search(str(warning.message)) for warning in caught)
    record.notes = ("further waveforms not read",) * has_more
    # GE does not document these offsets.
    if any({"LeadTimeOffset", "LeadOffsetFirstSample"} & set(lead.annotations) for lead in record.leads):
        record.notes += ("time offsets of leads not applied",)
    return record


def _physical(lead: Any) -> Floats:
    values: Floats = lead.samples * lead.resolution + lead.offset
    return values


def _source(format: str, record: Any, leads: list[Floats], fs: float) -> Source:
    names, units = [lead.label for lead in record.leads], [lead.resolution_unit for lead in record.leads]
    source = from_arrays(format, leads, names, units, fs, record.patient.patient_id, record.notes)
    return replace(source, left_out=("median beats",) if record.median_beats else ())
