"""Arguments that several commands share."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from typer import Argument, Option

if TYPE_CHECKING:
    from fewbeat.io import ReadOptions

Reading: TypeAlias = "ReadOptions"  # a name that costs no import
Paths = Annotated[list[Path], Argument(metavar="PATH...", help="ECG files, or folders to search.")]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder written by fewbeat teach.")]
Output = Annotated[Path, Option("--output", "-o", help="Where to write the result.")]
TableOutput = Annotated[Path, Option("--output", "-o", help="The table to write: .csv or .parquet.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]
EncoderName = Annotated[
    str, Option("--encoder", help="base, ssl, stcp-net, beat-ssl, nerula, or the folder of your own.")
]
Metadata = Annotated[
    Path | None, Option("--metadata", help="A table of record,patient and any other columns.")
]
Cluster = Annotated[
    str | None, Option("--cluster", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]

_MOST_LEFT_OUT_LINES = 20
# The fields of ReadOptions: type and help.
_READING = {
    "fs": (float, "Sampling rate in Hz, for files that state none."),
    "unit": (str, "V, mV or uV, for files that state none."),
    "gain": (float, "Counts in one mV, for files of raw counts."),
    "force_unit": (str, "V, mV or uV, in place of a wrong unit that the files state."),
    "leads": (str, "Lead names, such as I,II, for files that state none."),
    "use_leads": (str, "Work on these leads only, such as II,V1."),
    "layout": (str, "The axes of an array or a table, such as records,leads,time, where they are ambiguous."),
    "variables": (str, "The arrays that hold the ECGs, such as X_train,X_test, in files of several."),
}


def reads_ecgs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading flags, which it receives as one ReadOptions called `options`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        from fewbeat.io import ReadOptions

        options = ReadOptions(**{name: arguments.pop(name) for name in _READING})
        with _naming_what_is_left_out():
            command(**arguments, options=options)

    parameters = [
        parameter for parameter in signature(command).parameters.values() if parameter.name != "options"
    ]
    for name, (kind, text) in _READING.items():
        flag = Annotated[kind | None, Option(f"--{name.replace('_', '-')}", help=text)]  # type: ignore[valid-type]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=flag))
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


@contextmanager
def _naming_what_is_left_out() -> Iterator[None]:
    """Print what the readers leave out, once for all the files that leave out the same."""
    from fewbeat.io.reading import LEFT_OUT_LOG

    seen: set[object] = set()

    def is_new(entry: logging.LogRecord) -> bool:
        assert isinstance(entry.args, tuple)
        if entry.args[1] in seen or len(seen) >= _MOST_LEFT_OUT_LINES:
            return False
        seen.add(entry.args[1])
        return True

    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(is_new)
    LEFT_OUT_LOG.setLevel(logging.INFO)
    LEFT_OUT_LOG.addHandler(handler)
    try:
        yield
    finally:
        LEFT_OUT_LOG.removeHandler(handler)
        LEFT_OUT_LOG.setLevel(logging.NOTSET)
