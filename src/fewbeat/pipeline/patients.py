"""Which records belong to one person."""

from collections.abc import Iterable, Sequence

import numpy as np

from fewbeat.core.arrays import Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import Label
from fewbeat.pipeline.records import Metadata, RecordInfo


def named_patients(labels: Iterable[Label], metadata: Metadata) -> dict[str, str]:
    """The patient of each record for which the user named one."""
    named = {record: cells["patient"] for record, cells in metadata.items() if cells.get("patient")}
    for label in labels:
        if label.patient and named.setdefault(label.record, label.patient) != label.patient:
            raise FewbeatError(
                f"The labels give {label.record} the patient {label.patient!r}, but the metadata gives it "
                f"{named[label.record]!r}. Correct one of them."
            )
    return named


def patient_groups(records: Sequence[RecordInfo], names: Sequence[str | None]) -> Ints:
    """A number for each record, shared by records with one patient or one signal.

    `names` holds the user's name for each record's patient. These come first: a header's id only links
    records when one of them has no name.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    unnamed_hashes = {info.patient_hash for info, name in zip(records, names, strict=True) if not name}
    originals = {info.record: info.fingerprint for info in records}
    first_with: dict[tuple[str, str], int] = {}
    links = []
    for row, (info, name) in enumerate(zip(records, names, strict=True)):
        traits = [
            ("name", name),
            ("header", info.patient_hash if info.patient_hash in unnamed_hashes else None),
            ("signal", info.fingerprint),
            ("signal", originals.get(info.copy_of) if info.copy_of else None),
        ]
        links += [(row, first_with.setdefault((trait, value), row)) for trait, value in traits if value]
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(records), len(records)))
    groups: Ints = connected_components(graph, directed=False)[1]
    return groups
