import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings

from fewbeat.cli import main
from fewbeat.datasets.simulator import simulate
from fewbeat.jobs.demo import write_edf
from fewbeat.jobs.evaluate import add_to_report, evaluate

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEWBEAT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets. Tests that ask for it are skipped where there is none."""
    if not os.environ.get("FEWBEAT_DATA"):
        pytest.skip("FEWBEAT_DATA is not set")
    return Path(os.environ["FEWBEAT_DATA"])


@pytest.fixture
def in_excel(monkeypatch):
    """Holds a file open. On Windows it, and any folder above it, can then not be replaced or moved."""

    @contextmanager
    def hold(path):
        def refusing(move):
            def moved(source, target):
                if any(path.resolve().is_relative_to(Path(each).resolve()) for each in (source, target)):
                    raise PermissionError(13, "Access is denied")
                return move(source, target)

            return moved

        with path.open("rb"), monkeypatch.context() as patch:
            for name in () if sys.platform == "win32" else ("rename", "replace"):
                patch.setattr(os, name, refusing(getattr(os, name)))
            yield

    return hold


@pytest.fixture
def cli(capsys):
    """Run the command line in this process; returns (exit status, what it printed)."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return stop.value.code or 0, printed.out + printed.err

    return run


@pytest.fixture(scope="module")
def browser():
    """For one module only, since Playwright's event loop lets no other start while it runs."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture(scope="session")
def write_ecg():
    """Write a simulated ECG as an EDF file; returns its path."""

    def write(path, rhythm="sinus", shape="normal", **settings):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_edf(simulate(rhythm, shape, **{"fs": 250} | settings).recording, path)
        return path

    return write


@pytest.fixture(scope="session")
def evaluate_saved():
    """Evaluate a saved run and put the figures in its report, as the command does."""
    return lambda folder, labels: add_to_report(folder, evaluate(folder, labels))
