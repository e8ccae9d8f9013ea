"""The PhysioNet/CinC Challenge 2017: one hand-held lead I, sometimes inverted."""

import pandas as pd

from fewbeat.core.folders import dataset_folder

CREDIT = "ODC-By 1.0; Clifford et al. 2017"
CLASSES = ("N", "A", "O", "~")  # normal, atrial fibrillation, other, too noisy
_COPY_OF_A_VALIDATION_RECORD = "A01176"


def records() -> pd.DataFrame:
    """One row a record, indexed by id: its v3 `label`, `path`, and `split` (train or validation)."""
    folder = dataset_folder("cinc2017")
    table = pd.read_csv(folder / "REFERENCE-v3.csv", names=["record", "label"], index_col="record")
    table = table.drop(_COPY_OF_A_VALIDATION_RECORD)
    validation = {path.stem for path in (folder / "sample2017" / "validation").glob("*.hea")}
    homes = {"train": folder / "training2017", "validation": folder / "sample2017" / "validation"}
    splits = ["validation" if name in validation else "train" for name in table.index]
    paths = [homes[split] / f"{name}.hea" for name, split in zip(table.index, splits, strict=True)]
    return table.assign(split=splits, path=paths)
