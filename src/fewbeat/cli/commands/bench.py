"""fewbeat bench"""

from dataclasses import astuple, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from fewbeat.bench import BENCHMARKS, Request, run_benchmark
from fewbeat.cli import app

COLUMNS = ("benchmark", "method", "setting", "metric", "value", "low", "high", "steps", "runs")


@app.command()
def bench(
    name: Annotated[str, Argument(metavar="NAME", help=", ".join(BENCHMARKS))],
    output: Annotated[Path | None, Option("--output", "-o", help="CSV file for the results.")] = None,
    method: Annotated[list[str] | None, Option(help="Run only this method. May be repeated.")] = None,
    runs: Annotated[int | None, Option(min=1, help="Independent runs of each method.")] = None,
    steps: Annotated[int | None, Option(min=0, help="Training steps for methods that train.")] = None,
    figures: Annotated[Path | None, Option(help="Folder for plots.")] = None,
    batch_size: Annotated[int | None, Option(min=2, help="Windows in a step of pretraining.")] = None,
) -> None:
    """Measure fewbeat and its peers on public data.

    Example: fewbeat bench ecg200 --method raw
    """
    from fewbeat.io.output import check_output, write_csv

    if output:
        check_output(output)
    rows = []
    for result in run_benchmark(name, Request(tuple(method or ()), runs, steps, figures, batch_size)):
        interval = "" if result.low is None else f" ({result.low:.4g} to {result.high:.4g})"
        echo(f"{result.method:<20} {result.setting:<36} {result.metric:<20} {result.value:.4g}{interval}")
        rows.append((name, *astuple(replace(result, runs=result.runs or runs))))
        if output:  # after every row, so that a long benchmark that is stopped keeps what it measured
            write_csv(output, COLUMNS, rows)
