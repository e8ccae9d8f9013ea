"""The speed of the command line. Each time is that of a whole process, from its start to its exit."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fewbeat.bench import Result
from fewbeat.bench.speed.inputs import FEW_HOURS, FEW_RECORDS, Inputs, label_some, labels_of
from fewbeat.bench.speed.timing import Cost, against, empty_cache, run_module, typical, uncached
from fewbeat.core.errors import require
from fewbeat.datasets import chapman

_ARCHIVE = 200_000
_fewbeat = partial(run_module, "fewbeat")


def against_glue(inputs: Inputs, runs: int) -> Iterator[Result]:
    require("aeon", extra="bench")
    headers = list(chapman.partial_records()["path"])
    folder, records = headers[0].parent, [header.stem for header in headers]
    labels = label_some(inputs.scratch / "chapman.csv", records)
    glue = partial(run_module, "fewbeat.bench.glue", folder, labels, inputs.scratch / "glue.csv")
    first, again = [], []
    for run in range(3 * runs):
        changed = label_some(inputs.scratch / "changed.csv", records[100 + run :])
        with empty_cache():
            first.append(_fewbeat(*_arguments("teach", folder, inputs, labels)))
            again.append(_fewbeat(*_arguments("teach", folder, inputs, changed)))
    peers = {"glue": typical([glue() for _ in range(runs)])}
    yield from against("teach, chapman-partial", typical(first), peers)
    yield from against("teach again, chapman-partial", typical(again), peers)


def against_teach(inputs: Inputs, runs: int) -> Iterator[Result]:
    headers = list(chapman.partial_records()["path"])
    folder, labels = (
        headers[0].parent,
        label_some(inputs.scratch / "chapman.csv", [header.stem for header in headers]),
    )
    explore = _command("explore", folder, inputs, runs)
    teach = uncached(partial(_fewbeat, *_arguments("teach", folder, inputs, labels)), runs)
    yield from against("explore, chapman-partial", explore, {"teach": teach})
    measure = _command("measure", folder, inputs, runs)
    yield from measure.results("fewbeat", "measure, chapman-partial")
    yield Result("fewbeat", "measure, chapman-partial", "ms_a_record", 1000 * measure.seconds / len(headers))


def start_up(inputs: Inputs, runs: int) -> Iterator[Result]:
    yield from typical([_fewbeat("--help") for _ in range(7 * runs)]).results("fewbeat", "--help")
    one = min(inputs.resting(FEW_RECORDS).glob("*.hea"))
    cost = _command("predict", one, inputs, 3 * runs)
    yield from cost.results("fewbeat", "predict, 1 record")


def more_records(inputs: Inputs, runs: int) -> Iterator[Result]:
    sizes = (FEW_RECORDS, 10 * FEW_RECORDS)
    return _tenfold({f"{size} records": inputs.resting(size) for size in sizes}, inputs, runs)


def more_hours(inputs: Inputs, runs: int) -> Iterator[Result]:
    sizes = (FEW_HOURS, 10 * FEW_HOURS)
    return _tenfold({f"{size:g} h": inputs.holter(size) for size in sizes}, inputs, runs)


def archive(inputs: Inputs, runs: int) -> Iterator[Result]:
    setting = f"teach, {_ARCHIVE} records of 3 s"
    yield from _command("teach", inputs.archive(_ARCHIVE), inputs, runs).results("fewbeat", setting)
    yield Result("fewbeat", setting, "report_mb", (inputs.scratch / "run/report.html").stat().st_size / 1e6)


def one_large_file(inputs: Inputs, runs: int) -> Iterator[Result]:
    cost = _command("teach", inputs.hdf5(_ARCHIVE), inputs, runs)
    yield from cost.results("fewbeat", f"teach, {_ARCHIVE} records of 3 s in one HDF5 file")


def _tenfold(folders: dict[str, Path], inputs: Inputs, runs: int) -> Iterator[Result]:
    for command in ("inspect", "embed", "teach", "predict", "beats", "delineate", "measure", "explore"):
        costs = {
            f"{command}, {size}": _command(command, folder, inputs, runs) for size, folder in folders.items()
        }
        for setting, cost in costs.items():
            yield from cost.results("fewbeat", setting)
        small, large = costs.values()
        yield Result("fewbeat", setting, "times_as_long", large.seconds / small.seconds)
        yield Result("fewbeat", setting, "more_mb", (large.peak_mb or 0) - (small.peak_mb or 0))


def _command(command: str, folder: Path, inputs: Inputs, runs: int) -> Cost:
    def run_once() -> Cost:
        for result in inputs.scratch.glob("result*"):  # with an empty cache, it would count as the user's
            result.unlink()
        return _fewbeat(*_arguments(command, folder, inputs))

    return uncached(run_once, runs)


def _arguments(command: str, ecgs: Path, inputs: Inputs, labels: Path | None = None) -> list[object]:
    if command == "teach":
        return [
            command,
            ecgs,
            "--labels",
            labels or labels_of(ecgs),
            "-o",
            inputs.scratch / "run",
            "--overwrite",
        ]
    if command == "explore":
        return [command, ecgs, "-o", inputs.scratch / "explored", "--overwrite"]
    output = inputs.scratch / ("result.npz" if command == "embed" else "result.csv")
    taught = [inputs.taught("II" if "holter" in ecgs.name else None)] if command == "predict" else []
    return [command, *taught, ecgs, "-o", output]
