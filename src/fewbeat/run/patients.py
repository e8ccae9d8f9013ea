"""Which records belong to one person."""

from collections.abc import Mapping, Sequence

import numpy as np

from fewbeat.core.arrays import Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.folder import RecordInfo
from fewbeat.io.labels import Label

Metadata = Mapping[str, Mapping[str, str]]  # record: column: text


def named_patients(labels: Sequence[Label], metadata: Metadata) -> dict[str, str]:
    """The patient of each record for which the user named one."""
    named = {record: cells["patient"] for record, cells in metadata.items() if cells.get("patient")}
    for label in labels:
        if label.patient and named.setdefault(label.record, label.patient) != label.patient:
            raise FewbeatError(
                f"The labels give {label.record} the patient {label.patient!r}, but the metadata gives it "
                f"{named[label.record]!r}. Correct one of them."
            )
    return named


def patient_groups(records: Sequence[RecordInfo], named: Mapping[str, str]) -> Ints:
    """A number for each record, shared by records with one patient or one signal.

    The user's names come first: a header's id only links records when one of them has no name.
    """
    parent = list(range(len(records)))

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    unnamed_hashes = {info.patient_hash for info in records if info.record not in named}
    first_with: dict[tuple[int, str], int] = {}
    for row, info in enumerate(records):
        hashed = info.patient_hash if info.patient_hash in unnamed_hashes else None
        signal = info.copy_of or info.record
        for kind, mark in enumerate((named.get(info.record), hashed, info.fingerprint, signal)):
            if mark:
                parent[root(row)] = root(first_with.setdefault((kind, mark), row))
    return np.array([root(row) for row in range(len(records))])
