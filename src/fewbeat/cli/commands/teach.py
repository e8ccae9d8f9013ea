"""fewbeat teach, predict, evaluate, embed and demo"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from fewbeat.cli import app
from fewbeat.cli.options import (
    Cluster,
    EncoderName,
    Output,
    Overwrite,
    Paths,
    Reading,
    RunFolder,
    TableOutput,
    reads_ecgs,
)

Labels = Annotated[
    Path, Option("--labels", help="A table of record,label, or a folder with a subfolder a class.")
]
Metadata = Annotated[
    Path | None, Option("--metadata", help="A table of record,patient and any other columns.")
]
AsTaught = Annotated[
    bool, Option("--as-taught", help="Use the model first taught, without the review's answers.")
]


class Task(StrEnum):
    CLASSES = "classes"
    NUMBER = "number"


@app.command()
@reads_ecgs
def teach(
    paths: Paths,
    labels: Labels,
    output: Output,
    closed: Annotated[bool, Option("--closed", help="Every record belongs to one of the classes.")] = False,
    focus: Annotated[
        list[str] | None,
        Option(
            metavar="WORDS",
            help='Where a finding shows, as "II aVF P" or, for one class, "long QT: qtc_fridericia_ms": '
            "leads, parts (P, PR, QRS, ST, T), rhythm, or columns of measure. May be repeated.",
        ),
    ] = None,
    encoder: EncoderName = "base",
    metadata: Metadata = None,
    task: Annotated[Task | None, Option(help="What numeric labels are, if their look misleads.")] = None,
    name: Annotated[str | None, Option(help="What numeric labels measure, for the report.")] = None,
    adapt: Annotated[
        bool, Option("--adapt", help="Train the encoder on this folder, if that helps.")
    ] = False,
    minutes: Annotated[float, Option(min=0, help="How long --adapt trains.")] = 3.0,
    overwrite: Overwrite = False,
    *,
    options: Reading,
) -> None:
    """Learn from a few labelled ECGs, and find the rest.

    Example: fewbeat teach ecgs --labels labels.csv -o run
    """
    from fewbeat.jobs import teach as jobs
    from fewbeat.jobs.summary import describe_run

    run = jobs.teach(
        paths,
        labels,
        output,
        closed=closed,
        focus=focus,
        encoder=encoder,
        metadata=metadata,
        task=task.value if task else None,
        name=name,
        adapt=adapt,
        minutes=minutes,
        overwrite=overwrite,
        **vars(options),
    )
    echo(describe_run(run, output))


@app.command()
def demo(output: Output = Path("fewbeat-demo"), overwrite: Overwrite = False) -> None:
    """Run the main job on simulated ECGs.

    Example: fewbeat demo -o demo
    """
    from fewbeat.jobs.demo import run_demo

    echo(run_demo(output, overwrite))


@app.command()
@reads_ecgs
def predict(
    run: RunFolder,
    paths: Paths,
    output: TableOutput,
    metadata: Metadata = None,
    cluster: Cluster = None,
    as_taught: AsTaught = False,
    *,
    options: Reading,
) -> None:
    """Apply a taught model, with what review added to it, to new files.

    Example: fewbeat predict run ecgs -o new.csv
    """
    from fewbeat.jobs.predict import apply_model, load_model, write_findings
    from fewbeat.jobs.summary import describe_findings

    model, note = load_model(run, as_taught)
    echo(note, nl=bool(note))
    findings = apply_model(model, paths, options, metadata, output, cluster)
    written = write_findings(findings, output)
    echo(f"{describe_findings(findings)}\nWrote {', '.join(map(str, written))}.")


@app.command()
def evaluate(
    run: RunFolder,
    labels: Labels,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the figures to a CSV file.")
    ] = None,
    as_taught: AsTaught = False,
) -> None:
    """Score a run against labels that it was not taught with.

    Example: fewbeat evaluate run --labels truth.csv
    """
    from fewbeat.io.output import check_output
    from fewbeat.jobs.summary import describe_evaluation
    from fewbeat.jobs.teach import evaluate_saved
    from fewbeat.run.review.reviewed import load_reviewed

    if output:
        check_output(output, [labels])
    reviewed, note = load_reviewed(run, as_taught)
    echo(note, nl=bool(note))
    evaluation = evaluate_saved(run, labels, reviewed)
    echo(describe_evaluation(evaluation))
    if output:
        evaluation.table().write(output)


@app.command()
@reads_ecgs
def embed(
    paths: Paths,
    output: Annotated[Path, Option("--output", "-o", help="The file to write: .npz or .parquet.")],
    encoder: EncoderName = "base",
    cluster: Cluster = None,
    *,
    options: Reading,
) -> None:
    """Write each record's embedding to a file.

    Example: fewbeat embed ecgs -o embeddings.npz
    """
    from fewbeat.jobs.embed import write_embeddings
    from fewbeat.jobs.summary import describe_folder

    folder = write_embeddings(paths, output, encoder, options, cluster)
    echo(f"{describe_folder(folder)}\nWrote {output}.")
