import tarfile
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def unpack(tmp_path):
    """Lay out what a release stored."""

    def of_release(release):
        with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
            archive.extractall(tmp_path, filter="data")
        for state in tmp_path.rglob("run.json"):  # a run names its ECG files by their whole paths
            state.write_text(state.read_text("utf-8").replace("/tmp/stored", tmp_path.as_posix()))
        return tmp_path

    return of_release


@pytest.fixture
def assert_as_stored():
    """Compare a table with a run's own. Labels now decide their rows, so there only scores must match."""

    def compare(table, run):
        expected = pd.read_csv(run / "predictions.csv", index_col="record")
        found = table.set_index("record").loc[expected.index]
        unlabelled = expected["taught_as"].isna()
        for column in expected.filter(regex="^(label|confidence|low|high|score_|is_|count_|burden_)"):
            rows = unlabelled | column.startswith(("score_", "low", "high"))
            stored = pytest.approx(expected.loc[rows, column].tolist(), abs=2e-3, nan_ok=True)
            assert found.loc[rows, column].tolist() == stored, column

    return compare
