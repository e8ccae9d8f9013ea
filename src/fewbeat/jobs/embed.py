"""Writing the embeddings of a folder."""

from pathlib import Path

import numpy as np

from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import Paths, scan
from fewbeat.io.output import check_output, whole_file
from fewbeat.io.parquet_output import is_parquet, write_vectors
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize import Needs, featurize


def write_embeddings(
    paths: Paths, output: Path, encoder: str | Path, options: ReadOptions, cluster: str | None = None
) -> Dataset:
    found = scan(paths, options=options)
    check_output(output, found.inputs)
    dataset = featurize(found, Needs(windows=True), SavedEncoder.open(encoder), options, cluster=cluster)
    records = [info.record for info in dataset.records]
    embeddings = dataset.require_windows().record_embeddings
    with whole_file(output) as draft:
        if is_parquet(output):
            write_vectors(draft, records, "embedding", embeddings)
        else:
            with draft.open("wb") as file:
                np.savez(file, record=records, embedding=embeddings)
    return dataset
