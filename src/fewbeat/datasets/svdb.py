"""The MIT-BIH Supraventricular Arrhythmia Database: half-hour Holter excerpts with every beat labelled."""

from fewbeat.core.folders import dataset_folder
from fewbeat.datasets.mitdb import Annotated, read_annotated

CREDIT = "ODC-By 1.0; Greenwald 1990"


def load(record: str) -> Annotated:
    """It marks no rhythms. Its Q beats are unclassifiable, not paced."""
    return read_annotated(dataset_folder("svdb") / f"{record}.hea")
