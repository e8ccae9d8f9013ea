"""What every report holds: its frame, the checks on the folder, and the list of files."""

from pathlib import Path

from fewbeat.paper import GRID
from fewbeat.report.checks import check_run
from fewbeat.report.inventory import take_inventory
from fewbeat.report.pages import render
from fewbeat.run.origin import Origin
from fewbeat.run.run import Run

REPORT_FILE = "report.html"


def write_page(template: str, run: Run, folder: Path, **values: object) -> None:
    shared = {
        "grid": GRID,
        "inventory": take_inventory(run.dataset),
        "checks": check_run(run),
        "today": Origin.now(),
        "kinds": run.model.kinds,
        "uses_encoder": not run.model.parts or run.model.needs.windows,
    }
    (folder / REPORT_FILE).write_bytes(render(template, run=run, **shared, **values))
