import shutil
from contextlib import ExitStack, closing

import pytest

import fewbeat
from fewbeat.review.session import Session

KINDS = {
    "af": ("atrial-fibrillation", "normal", 8),
    "wide": ("sinus", "lbbb", 8),
    "plain": ("sinus", "normal", 14),
}


@pytest.fixture(scope="session")
def ward(tmp_path_factory, write_ecg):
    """Records af0, wide0, plain0 and so on, a long one, one of 30 s, and three labels of each class."""
    folder = tmp_path_factory.mktemp("ward")
    for name, (rhythm, shape, count) in KINDS.items():
        for number in range(count):
            write_ecg(folder / f"{name}{number}.edf", rhythm, shape, seed=[len(name), number])
    write_ecg(folder / "holter.edf", duration_s=120, seed=1)
    write_ecg(folder / "clip.edf", duration_s=30, seed=2)
    rows = [f"{name}{number},{name}" for name in ("af", "wide") for number in range(3)]
    (folder / "labels.csv").write_text("\n".join(["record,label", *rows]))
    return folder


@pytest.fixture(scope="session")
def taught(ward, tmp_path_factory):
    output = tmp_path_factory.mktemp("taught") / "run"
    fewbeat.teach(ward, ward / "labels.csv", output)
    return output


@pytest.fixture
def run_folder(taught, tmp_path):
    return shutil.copytree(taught, tmp_path / "run")


@pytest.fixture
def open_session():
    with ExitStack() as stack:
        yield lambda run: stack.enter_context(closing(Session(run)))


@pytest.fixture
def session(run_folder, open_session):
    return open_session(run_folder)


@pytest.fixture
def on_disk(run_folder):
    """The rows of a labels file in the review's folder, without their empty cells."""

    def read(name="labels.csv"):
        lines = (run_folder / "review" / name).read_text("utf-8").splitlines()[1:]
        return {tuple(filter(None, line.split(","))) for line in lines}

    return read
