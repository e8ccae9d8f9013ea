"""What is known of a record, apart from its signal."""

from collections.abc import Mapping
from typing import NamedTuple

Metadata = Mapping[str, Mapping[str, str]]  # record: column: text


class RecordInfo(NamedTuple):
    record: str
    path: str
    format: str
    fs: float
    leads: str  # joined with commas
    duration_s: float
    quality: str
    fingerprint: str
    patient_hash: str | None  # from the file's header
    copy_of: str | None = None  # the first record that holds some of the same signal
    left_out: str = ""  # what else its file holds
