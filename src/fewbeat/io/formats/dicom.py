"""DICOM waveforms."""

import io
import re
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import pydicom

from fewbeat.core.arrays import Bools
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import INDEPENDENT_LEADS, STANDARD_LEADS, canonical_lead
from fewbeat.io.channels import ecg_rows
from fewbeat.io.formats.parts import Part, from_parts
from fewbeat.io.formats.quiet import caught_warnings
from fewbeat.io.source import Source, check_channel_count, check_complete, length_notes

# The numbers that SCP-ECG and ISO/IEEE 11073 both give the standard leads.
_LEAD_CODES = dict(enumerate(INDEPENDENT_LEADS, start=1)) | {61: "III", 62: "aVR", 63: "aVL", 64: "aVF"}
_LEAD_CODE = re.compile(r"(?:5\.6\.3-9-|2:)(\d+)")
_BEAT = re.compile(r"median|representative|average|template|dominant", re.IGNORECASE)
_LONGEST_BEAT_S = 2.0
_NO_SIGNAL = {"DISCONNECTED", "INVALID", "TEST DATA"}  # among a channel's statuses


def open_file(path: Path) -> Source:
    with caught_warnings():
        # From memory, so that a wrong length in the file cannot reserve more than the file holds.
        dataset = pydicom.dcmread(io.BytesIO(path.read_bytes()), force=True)
        if not (groups := list(dataset.get("WaveformSequence") or [])):
            raise FewbeatError("holds no DICOM waveform. Export the ECG's samples, not a picture or a PDF.")
        byte_order = ">" if dataset.original_encoding[1] is False else "<"
        parts: list[Part] = []
        original: set[str | None] = set()
        notes: list[str] = []
        all_groups, groups = groups, _rhythms(groups)
        others = [group for group in all_groups if not any(group is rhythm for rhythm in groups)]
        left_out = tuple(str(group.get("MultiplexGroupLabel") or "a group of waveforms") for group in others)
        timed = zip(groups, _starts_s(groups), strict=True)
        for group, start_s in sorted(timed, key=lambda pair: _is_derived(pair[0])):
            leads = _parts(group, start_s, byte_order)
            notes += length_notes(group.NumberOfWaveformSamples, len(leads[0].values))
            if _is_derived(group):
                parts += [lead for lead in leads if lead.name not in original]
            else:
                parts += leads
                original.update(lead.name for lead in leads)
        source = from_parts("DICOM", parts, str(dataset.get("PatientID") or ""))
        return replace(source, notes=(*source.notes, *notes[:1]), left_out=left_out)


def _rhythms(groups: list[pydicom.Dataset]) -> list[pydicom.Dataset]:
    """The multiplex groups that hold ECG leads, without median beats unless there is nothing else."""
    names = [[_name(channel) or "ECG" for channel in group.ChannelDefinitionSequence] for group in groups]
    groups = [group for group, leads in zip(groups, names, strict=True) if ecg_rows(tuple(leads))] or groups[
        :1
    ]
    is_short = [_duration_s(group) <= _LONGEST_BEAT_S for group in groups]
    has_long = not all(is_short)
    return [
        group
        for group, short in zip(groups, is_short, strict=True)
        if not _BEAT.search(str(group.get("MultiplexGroupLabel")))
        and not (short and (_is_derived(group) or (has_long and not group.get("MultiplexGroupTimeOffset"))))
    ] or groups[:1]


def _starts_s(groups: list[pydicom.Dataset]) -> list[float]:
    """The offsets are optional. Without them, groups that add up to a rhythm strip follow one another."""
    starts = [float(group.get("MultiplexGroupTimeOffset") or 0) / 1e3 for group in groups]
    longest = max(durations := list(map(_duration_s, groups)))
    columns = [duration * (duration < longest) for duration in durations]
    if any(starts) or abs(sum(columns) - longest) > 0.05:
        return starts
    return [end - length if length else 0.0 for length, end in zip(columns, accumulate(columns), strict=True)]


def _is_derived(group: pydicom.Dataset) -> bool:
    return bool(group.get("WaveformOriginality") == "DERIVED")


def _duration_s(group: pydicom.Dataset) -> float:
    return float(group.NumberOfWaveformSamples) / float(group.get("SamplingFrequency") or 1)


def _parts(group: pydicom.Dataset, start_s: float, byte_order: str) -> list[Part]:
    """Decoded here, since pydicom trusts the count of samples and drops the rest."""
    channels, fs = group.ChannelDefinitionSequence, float(group.get("SamplingFrequency") or 0) or None
    check_channel_count(width := group.NumberOfWaveformChannels)
    if len(channels) != width:
        raise FewbeatError(f"has {width} channels but describes {len(channels)}. Export it again.")
    if (coding := group.WaveformSampleInterpretation)[0] not in "SU":
        raise FewbeatError("is companded DICOM. Export it as plain samples.")
    kind = np.dtype(f"{byte_order}{'i' if coding[0] == 'S' else 'u'}{group.WaveformBitsAllocated // 8}")
    data, stated = group.get("WaveformData") or b"", group.NumberOfWaveformSamples * width * kind.itemsize
    check_complete(stated, len(data), "bytes")
    size = stated if len(data) == stated + 1 else len(data)  # one byte may make the length even
    length = size // (width * kind.itemsize)
    counts = np.frombuffer(data, kind, length * width).reshape(length, width).T
    padding = np.frombuffer(group.get("WaveformPaddingValue") or b"", kind)[:1]
    parts: list[Part] = []
    for lead, channel in zip(counts, channels, strict=True):
        values = lead * _scale(channel) + float(channel.get("ChannelBaseline") or 0)
        is_off = any(status in str(channel.get("ChannelStatus")) for status in _NO_SIGNAL)
        values[_padded(lead, padding, fs or 1) | is_off] = np.nan
        name, late_s = _name(channel), float(channel.get("ChannelOffset") or 0)
        rank = sum(part.name == name for part in parts)
        parts.append(Part(name, _unit(channel), fs, start_s + late_s, values, rank))
    return parts


def _padded(counts: np.ndarray, padding: np.ndarray, fs: float) -> Bools:
    """Some carts declare 0 as the padding. That is a real value too, except in a long run at either end."""
    gaps = np.isin(counts, padding)
    if padding.any() or not gaps.any():
        return gaps
    before, after = np.logical_and.accumulate(gaps), np.logical_and.accumulate(gaps[::-1])[::-1]
    return np.asarray(before & (before.sum() > fs / 2) | after & (after.sum() > fs / 2))


def _scale(channel: pydicom.Dataset) -> float:
    sensitivity = float(channel.get("ChannelSensitivity") or 1)
    return sensitivity * float(channel.get("ChannelSensitivityCorrectionFactor") or 1)


def _name(channel: pydicom.Dataset) -> str | None:
    source = (channel.get("ChannelSourceSequence") or [pydicom.Dataset()])[0]
    code = _LEAD_CODE.fullmatch(str(source.get("CodeValue")))
    coded = _LEAD_CODES.get(int(code[1])) if code else None
    meaning, label = str(source.get("CodeMeaning") or ""), str(channel.get("ChannelLabel") or "")
    if canonical_lead(meaning) in STANDARD_LEADS:
        return canonical_lead(meaning)
    return coded or canonical_lead((label if "unspecified" in meaning.lower() else meaning) or label) or None


def _unit(channel: pydicom.Dataset) -> str | None:
    units = channel.get("ChannelSensitivityUnitsSequence")
    return str(units[0].CodeValue) if units and channel.get("ChannelSensitivity") else None
