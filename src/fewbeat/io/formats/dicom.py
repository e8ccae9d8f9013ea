"""DICOM waveforms."""

import io
import re
from pathlib import Path

import numpy as np
import pydicom
from pydicom.waveforms.numpy_handler import multiplex_array

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import INDEPENDENT_LEADS, STANDARD_LEADS, canonical_lead
from fewbeat.io.channels import is_lead
from fewbeat.io.formats.quiet import caught_warnings
from fewbeat.io.source import (
    MAX_LOADED_BYTES,
    Source,
    check_channel_count,
    check_complete,
    check_size,
    from_arrays,
)

# The numbers that SCP-ECG and ISO/IEEE 11073 both give the standard leads.
_LEAD_CODES = dict(enumerate(INDEPENDENT_LEADS, start=1)) | {61: "III", 62: "aVR", 63: "aVL", 64: "aVF"}
_LEAD_CODE = re.compile(r"(?:5\.6\.3-9-|2:)(\d+)")


def open_file(path: Path) -> Source:
    check_size(path.stat().st_size, MAX_LOADED_BYTES)
    with caught_warnings():
        # From memory, so that a wrong length in the file cannot reserve more than the file holds.
        dataset = pydicom.dcmread(io.BytesIO(path.read_bytes()), force=True)
        groups = list(dataset.get("WaveformSequence") or [])
        if not groups:
            raise FewbeatError("holds no DICOM waveform. Export the ECG's samples, not a picture or a PDF.")
        index = max(range(len(groups)), key=lambda index: _merit(groups[index]))
        group = groups[index]
        channels = group.ChannelDefinitionSequence
        return from_arrays(
            "DICOM",
            _samples(dataset, index),
            [_name(channel) for channel in channels],
            [_unit(channel) for channel in channels],
            float(group.get("SamplingFrequency") or 0) or None,
            str(dataset.get("PatientID") or ""),
        )


def _merit(group: pydicom.Dataset) -> tuple[bool, bool, float]:
    """Prefer ECG leads, then a rhythm to a median beat, then the most seconds of all leads."""
    leads = sum(is_lead(_name(channel) or "ECG") for channel in group.ChannelDefinitionSequence)
    seconds = group.NumberOfWaveformSamples / float(group.get("SamplingFrequency") or 1)
    return leads > 0, "MEDIAN" not in str(group.get("MultiplexGroupLabel")).upper(), leads * seconds


def _samples(dataset: pydicom.Dataset, index: int) -> list[Floats]:
    group = dataset.WaveformSequence[index]
    check_channel_count(group.NumberOfWaveformChannels)
    values = group.NumberOfWaveformSamples * group.NumberOfWaveformChannels
    check_complete(values * group.WaveformBitsAllocated // 8, len(group.get("WaveformData") or b""), "bytes")
    if group.WaveformSampleInterpretation in ("MB", "AB") or dataset.original_encoding[1] is False:
        raise FewbeatError("is companded or big-endian DICOM. Export it as plain little-endian samples.")
    counts = multiplex_array(dataset, index, as_raw=True)
    # Some carts declare 0 as the padding, though it is a real value.
    padding = np.frombuffer(group.get("WaveformPaddingValue") or b"", counts.dtype)[:1]
    gaps = np.isin(counts, padding[padding != 0])
    return [
        np.where(gap, np.nan, own * _scale(channel) + float(channel.get("ChannelBaseline") or 0))
        for own, gap, channel in zip(counts.T, gaps.T, group.ChannelDefinitionSequence, strict=True)
    ]


def _scale(channel: pydicom.Dataset) -> float:
    sensitivity = float(channel.get("ChannelSensitivity") or 1)
    return sensitivity * float(channel.get("ChannelSensitivityCorrectionFactor") or 1)


def _name(channel: pydicom.Dataset) -> str | None:
    source = (channel.get("ChannelSourceSequence") or [pydicom.Dataset()])[0]
    code = _LEAD_CODE.fullmatch(str(source.get("CodeValue")))
    coded = _LEAD_CODES.get(int(code[1])) if code else None
    meaning, label = str(source.get("CodeMeaning") or ""), str(channel.get("ChannelLabel") or "")
    if canonical_lead(meaning) in STANDARD_LEADS:
        return meaning
    return coded or (label if "unspecified" in meaning.lower() else meaning) or label or None


def _unit(channel: pydicom.Dataset) -> str | None:
    units = channel.get("ChannelSensitivityUnitsSequence")
    return str(units[0].CodeValue) if units and channel.get("ChannelSensitivity") else None
