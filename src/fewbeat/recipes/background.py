"""The background that is shipped with an encoder: its embeddings of a random sample of PTB-XL."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from fewbeat.core.leads import INDEPENDENT_LEADS, STANDARD_LEADS
from fewbeat.core.recording import Recording
from fewbeat.datasets import holdout, ptbxl
from fewbeat.encoder.embed import embed_sources
from fewbeat.encoder.saved import BACKGROUND_FILE, SavedEncoder
from fewbeat.encoder.windows import UNKNOWN
from fewbeat.io import read

# How many records for each set of leads. A lead of unknown position is each of the twelve in turn.
RECORDS = {INDEPENDENT_LEADS: 800} | dict.fromkeys(
    [("I", "II"), ("II", "V1"), ("I",), ("II",), (UNKNOWN,)], 240
)


def write_background(folder: Path, records: dict[tuple[str, ...], int] = RECORDS) -> None:
    """Into the folder of an encoder."""
    table = ptbxl.records().loc[list(map(int, holdout.trainable("ptbxl")))].drop_duplicates("patient_id")
    recordings = [read(path) for path in ptbxl.paths(table.sample(max(records.values()), random_state=0))]
    encoder, embeddings = SavedEncoder(folder), {}
    for leads, count in records.items():
        cuts = [_in_leads(recording, leads, turn) for turn, recording in enumerate(recordings[:count])]
        embeddings[",".join(leads)] = embed_sources(cuts, encoder).astype(np.float16)
    (folder / BACKGROUND_FILE).write_bytes(save(embeddings))


def _in_leads(recording: Recording, leads: tuple[str, ...], turn: int) -> Recording:
    names = [STANDARD_LEADS[turn % len(STANDARD_LEADS)] if name == UNKNOWN else name for name in leads]
    return Recording(recording.signal[[recording.leads.index(name) for name in names]], recording.fs, leads)
