"""fewbeat bench"""

from collections.abc import Iterable
from dataclasses import astuple, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from fewbeat.bench import BENCHMARKS, Request, Result, run_benchmark
from fewbeat.cli import app
from fewbeat.cli.options import Reading, reads_ecgs
from fewbeat.core.errors import FewbeatError

COLUMNS = ("benchmark", "method", "setting", "metric", "value", "low", "high", "steps", "runs")
_FOLDER = "For your own folder"


@app.command()
@reads_ecgs
def bench(
    name: Annotated[
        str, Argument(metavar="NAME", help=f"A folder of your own ECGs, or one of: {', '.join(BENCHMARKS)}")
    ],
    output: Annotated[Path | None, Option("--output", "-o", help="CSV file for the results.")] = None,
    method: Annotated[list[str] | None, Option(help="Run only this method. May be repeated.")] = None,
    runs: Annotated[int | None, Option(min=1, help="Independent runs of each method.")] = None,
    steps: Annotated[int | None, Option(min=0, help="Training steps for methods that train.")] = None,
    figures: Annotated[Path | None, Option(help="Folder for plots.")] = None,
    batch_size: Annotated[int | None, Option(min=2, help="Windows in a step of pretraining.")] = None,
    as_written: Annotated[
        bool, Option("--as-written", help="Only the paper's way: STCP-Net's recipe, or Beat-SSL's probe.")
    ] = False,
    labels: Annotated[
        Path | None,
        Option(help="A table of record,label. Default: a subfolder for each class.", rich_help_panel=_FOLDER),
    ] = None,
    ways: Annotated[
        list[int] | None,
        Option(min=2, help="Classes in an episode. Default: 4 and 2.", rich_help_panel=_FOLDER),
    ] = None,
    shots: Annotated[
        list[int] | None,
        Option(min=1, help="Examples of a class. Default: 1 and 5.", rich_help_panel=_FOLDER),
    ] = None,
    train_class: Annotated[
        list[str] | None,
        Option(help="A class to train on, and not to test. May be repeated.", rich_help_panel=_FOLDER),
    ] = None,
    *,
    options: Reading,
) -> None:
    """Measure fewbeat and its peers on public data, or compare encoders on your labelled folder.

    Example: fewbeat bench ecg200 --method raw
    """
    from fewbeat.io import ReadOptions
    from fewbeat.io.output import check_output

    request = Request(tuple(method or ()), runs, steps, figures, batch_size, as_written=as_written)
    if not labels and (name in BENCHMARKS or not Path(name).is_dir()):
        if name in BENCHMARKS and (ways or shots or train_class or options != ReadOptions()):
            raise FewbeatError(
                f"{name} has its own episodes and files. --ways, --shots, --train-class and the reading "
                "flags are for your own folder: fewbeat bench FOLDER --labels CSV"
            )
        if output:
            check_output(output)
        _report(name, run_benchmark(name, request), runs, output)
        return

    from fewbeat.bench.few_shot.folder import Comparison, compare_on_folder
    from fewbeat.io.folder.scan import scan
    from fewbeat.io.labels import read_labels

    found = scan(name, exclude=[labels], options=options)
    if output:
        check_output(output, found.inputs)
    labelled = read_labels(labels or Path(name), found.files)
    comparison = Comparison(ways or (), shots or (), train_class or ())
    results = compare_on_folder(found, labelled, options, comparison, request, _tell)
    _rank(_report(Path(name).resolve().name, results, None, output))


def _rank(results: Iterable[Result]) -> None:
    accuracies = [result for result in results if result.metric == "accuracy"]
    best_first = sorted(accuracies, key=lambda result: -result.value)
    for setting in dict.fromkeys(result.setting for result in accuracies):
        ranked = [f"{result.method} {result.value:.1%}" for result in best_first if result.setting == setting]
        _tell(f"Accuracy, {setting}: {', '.join(ranked)}.")


def _report(benchmark: str, results: Iterable[Result], runs: int | None, output: Path | None) -> list[Result]:
    from fewbeat.io.output import write_csv

    reported, rows = [], []
    for result in results:
        interval = "" if result.low is None else f" ({result.low:.4g} to {result.high:.4g})"
        echo(f"{result.method:<20} {result.setting:<36} {result.metric:<20} {result.value:.4g}{interval}")
        reported.append(result)
        rows.append((benchmark, *astuple(replace(result, runs=result.runs or runs))))
        if output:  # after every row, so that a long benchmark that is stopped keeps what it measured
            write_csv(output, COLUMNS, rows)
    return reported


def _tell(sentences: str) -> None:
    from fewbeat.io.text import printable

    for line in sentences.splitlines():
        echo(printable(line), err=True)
