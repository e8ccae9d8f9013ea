"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from fewbeat.io import ReadOptions

Paths = Annotated[list[Path], Argument(metavar="PATH...", help="ECG files, or folders to search.")]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder written by fewbeat teach.")]
Output = Annotated[Path, Option("--output", "-o", help="Where to write the result.")]
TableOutput = Annotated[Path, Option("--output", "-o", help="The table to write: .csv or .parquet.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]
EncoderName = Annotated[str, Option("--encoder", help="base, ssl, or a folder from pretrain or metatrain.")]
Fs = Annotated[float | None, Option("--fs", help="Sampling rate in Hz, for files that state none.")]
Unit = Annotated[str | None, Option("--unit", help="V, mV or uV, for files that state none.")]
Leads = Annotated[str | None, Option("--leads", help="Lead names, such as I,II, for files that state none.")]
UseLeads = Annotated[str | None, Option("--use-leads", help="Work on these leads only, such as II,V1.")]
Cluster = Annotated[
    str | None, Option("--cluster", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]


def read_options(
    fs: float | None, unit: str | None, leads: str | None, use_leads: str | None
) -> "ReadOptions":
    from fewbeat.io import ReadOptions

    return ReadOptions(fs=fs, unit=unit, leads=leads, use_leads=use_leads)
