import html
import re

import numpy as np
import pytest

from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.labels import Label
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import LabelRows
from fewbeat.pipeline.model import fit
from fewbeat.pipeline.records import RecordInfo
from fewbeat.pipeline.units import Windows
from fewbeat.run.run import Run


@pytest.fixture
def made_up_run():
    """A run on invented embeddings: r<i> lies in cluster i % 3, and `describe(i)` changes its RecordInfo."""

    def make(labels, records=90, describe=lambda row: {}, closed=False, task="classes"):
        rng = np.random.default_rng(0)
        embeddings = (rng.normal(size=(records, 8)) + 6 * np.eye(8)[np.arange(records) % 3]).astype(
            np.float32
        )
        encoder = SavedEncoder.open("base")
        if records < 1000:  # a small folder is joined to the encoder's own background
            embeddings = np.pad(embeddings, ((0, 0), (0, encoder.width - 8)))
        infos = [
            RecordInfo(f"r{row}", "gone.edf", "EDF", 500.0, "II", 10.0, "ok", f"{row:012x}", None)._replace(
                **describe(row)
            )
            for row in range(records)
        ]
        windows = Windows(np.arange(records + 1), np.tile([0.0, 10.0], (records, 1)), embeddings)
        dataset = Dataset(infos, [], ReadOptions(), encoder, windows)
        known = LabelRows([Label(f"r{row}", str(label)) for row, label in labels.items()]).meaning()
        return Run.of(dataset, known, fit(dataset, known, task, closed))

    return make


@pytest.fixture
def ecgs(tmp_path, write_ecg):
    for number in range(6):
        write_ecg(tmp_path / "ecgs" / f"af{number}.edf", "atrial-fibrillation", seed=number)
        write_ecg(tmp_path / "ecgs" / f"sinus{number}.edf", seed=10 + number)
    return tmp_path / "ecgs"


@pytest.fixture
def words():
    """What a reader sees in a folder's report."""

    def read(folder):
        page = re.sub(
            r"<(style|svg).*?</\1>", " ", (folder / "report.html").read_text("utf-8"), flags=re.DOTALL
        )
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())

    return read
