import pytest

import fewbeat

KINDS = {"af": ("atrial-fibrillation", "normal"), "lbbb": ("sinus", "lbbb"), "plain": ("sinus", "normal")}
COUNTS = {"af": 14, "lbbb": 14, "plain": 60}


@pytest.fixture(scope="session")
def ecgs(tmp_path_factory, write_ecg):
    """A folder of records named af00, lbbb00, plain00 and so on. Tests must not change it."""
    folder = tmp_path_factory.mktemp("ecgs")
    for offset, (name, count) in enumerate(COUNTS.items()):
        for number in range(count):
            write_ecg(folder / f"{name}{number:02}.edf", *KINDS[name], seed=100 * offset + number)
    return folder


@pytest.fixture(scope="session")
def five_each():
    return {f"{name}{number:02}": name for name in ("af", "lbbb") for number in range(5)}


@pytest.fixture(scope="session")
def truth():
    return {f"{name}{number:02}": name for name, count in COUNTS.items() for number in range(count)}


@pytest.fixture(scope="session")
def saved_run(ecgs, five_each, tmp_path_factory):
    output = tmp_path_factory.mktemp("runs") / "run"
    fewbeat.teach(ecgs, five_each, output)
    return output


@pytest.fixture
def table(tmp_path):
    """Write rows as a CSV file; returns its path."""

    def write(rows, header="record,label", name="labels.csv"):
        rows = rows.items() if isinstance(rows, dict) else rows
        (tmp_path / name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
        return tmp_path / name

    return write
