"""Writing the embeddings of a folder."""

from pathlib import Path

import numpy as np

from fewbeat.encoder.folder import EmbeddedFolder, embed_folder
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import Paths, scan
from fewbeat.io.output import check_output, whole_file
from fewbeat.io.parquet_output import is_parquet, write_vectors


def write_embeddings(
    paths: Paths, output: Path, encoder: str | Path, options: ReadOptions, cluster: str | None = None
) -> EmbeddedFolder:
    found = scan(paths, options=options)
    check_output(output, found.inputs)
    folder = embed_folder(found, SavedEncoder.open(encoder), options, cluster)
    records = [info.record for info in folder.records]
    with whole_file(output) as draft:
        if is_parquet(output):
            write_vectors(draft, records, "embedding", folder.record_embeddings)
        else:
            with draft.open("wb") as file:
                np.savez(file, record=records, embedding=folder.record_embeddings)
    return folder
