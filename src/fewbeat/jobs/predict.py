"""Applying a taught model to new files."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewbeat.encoder.folder import embed_folder
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import PathLike, scan
from fewbeat.io.labels import read_metadata
from fewbeat.io.output import check_output, write_tables
from fewbeat.jobs.inputs import LeadNames, Paths, files_among
from fewbeat.run.model import Model
from fewbeat.run.patients import named_patients
from fewbeat.run.predictions import predict_folder
from fewbeat.run.run import Run
from fewbeat.run.tables import Findings

if TYPE_CHECKING:
    import pandas as pd


def predict(
    run: Run | PathLike,
    paths: Paths,
    *,
    metadata: Any = None,
    cluster: str | None = None,
    fs: float | None = None,
    unit: str | None = None,
    leads: LeadNames = None,
    use_leads: LeadNames = None,
) -> "pd.DataFrame":
    """Apply a run's model to new files: the columns of predictions.csv.

    `cluster` is the address of a Dask scheduler whose workers can see the files.
    """
    model = run.model if isinstance(run, Run) else Model.load(Path(run))
    options = ReadOptions(fs, unit, leads, use_leads)
    return apply_model(model, paths, options, metadata, cluster=cluster).records().frame()


def apply_model(
    model: Model,
    paths: Paths,
    options: ReadOptions,
    metadata: Any = None,
    output: Path | None = None,
    cluster: str | None = None,
) -> Findings:
    """`output` is only checked: a result must not take the place of a file that it is made from."""
    found = scan(paths, exclude=files_among(metadata))
    if output:
        check_output(output, [*found.files.values(), *files_among(metadata)])
    about = {} if metadata is None else read_metadata(metadata, found.files)
    options = replace(options, use_leads=options.use_leads or model.use_leads)
    folder = embed_folder(found, model.encoder, options, cluster)
    return Findings(model, folder, predict_folder(model, folder), about, named_patients([], about))


def write_findings(findings: Findings, output: Path) -> list[Path]:
    """Write the table of records to `output`, and any others beside it under its name."""
    return write_tables(output, findings.records(), {"segments": None, "patients": None} | findings.extras())
