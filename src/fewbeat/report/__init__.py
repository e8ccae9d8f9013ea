"""report.html: one offline page about a run."""

from pathlib import Path

from fewbeat.teaching.evaluation import Evaluation
from fewbeat.teaching.run import Run


def write_report(run: Run, folder: Path, evaluation: Evaluation | None = None, notice: str = "") -> None:
    (folder / "report.html").write_text("")
