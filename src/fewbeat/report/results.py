"""Writing a run with its one result: the tables and the report."""

import shutil
from pathlib import Path

from fewbeat.io.output import replace_files
from fewbeat.pipeline.storage import HEAD_FILES, MODEL_FILE, MODEL_FOLDER
from fewbeat.pipeline.tables import side_tables, skipped_table
from fewbeat.report import write_report
from fewbeat.report.layout import REPORT_FILE
from fewbeat.run.estimates import Estimates, read_estimates
from fewbeat.run.run import Run
from fewbeat.run.storage import AS_TAUGHT_FOLDER, save_dataset, save_state

PREDICTIONS_FILE = "predictions.csv"
# What an explored run's own results are called once a review has taught it a class.
_EXPLORED = {REPORT_FILE: "findings.html", "segments.csv": "findings-segments.csv"}
_IF_CALLED_FOR = [
    PREDICTIONS_FILE,
    "segments.csv",
    *(
        f"{folder}/{name}"
        for folder in (MODEL_FOLDER, f"{MODEL_FOLDER}/beats", AS_TAUGHT_FOLDER)
        for name in (MODEL_FILE, *HEAD_FILES)
    ),
]


def write_run(run: Run, folder: Path, estimates: Estimates = Estimates()) -> None:
    """Write a taught run into an empty folder."""
    save_dataset(run, folder)
    save_state(run, folder)
    _write_result(run, folder, estimates)


def update_run(run: Run, estimates: Estimates | None = None, has_new_data: bool = True) -> list[Path]:
    """Bring the files of a saved run up to date. Gives the new names of any that the user had edited."""
    assert run.folder is not None
    folder, estimates = run.folder, estimates or read_estimates(run.folder)
    was_taught = (folder / PREDICTIONS_FILE).exists()

    def write(draft: Path) -> None:
        if has_new_data:
            save_dataset(run, draft)
        save_state(run, draft)
        if not run.model.parts:
            names = {kept: name for name, kept in _EXPLORED.items()} if was_taught else _own_names()
            _copy(folder, draft, names)
            return
        if not run.taught.model.parts and not was_taught:
            _copy(folder, draft, _EXPLORED)
        _write_result(run, draft, estimates)

    return replace_files(folder, write, remove=_IF_CALLED_FOR)


def _write_result(run: Run, folder: Path, estimates: Estimates) -> None:
    run.records_table().write(folder / PREDICTIONS_FILE)
    for name, table in {"skipped": skipped_table(run.dataset), **side_tables(run.predictions)}.items():
        if table:
            table.write(folder / f"{name}.csv")
    estimates.write(folder)
    write_report(run, folder, estimates)


def _own_names() -> dict[str, str]:
    return {name: name for name in _EXPLORED}


def _copy(source: Path, target: Path, names: dict[str, str]) -> None:
    for old, new in names.items():
        if (source / old).exists():
            shutil.copyfile(source / old, target / new)
