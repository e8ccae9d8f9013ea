"""fewbeat teach, predict, evaluate, embed and demo"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from fewbeat.cli import app
from fewbeat.cli.options import (
    Cluster,
    EncoderName,
    Metadata,
    Output,
    Overwrite,
    Paths,
    Reading,
    RunFolder,
    TableOutput,
    reads_ecgs,
)

Labels = Annotated[
    list[Path],
    Option(
        "--labels",
        help="A table of record,label, a folder with a subfolder a class, or a WFDB annotation file. "
        "Repeat it for each reader or file.",
    ),
]
Annotations = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        file_okay=False,
        help="Also write each record's beats and episodes as a WFDB annotation file.",
    ),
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
    annotations: Annotations = None,
    overwrite: Overwrite = False,
    *,
    options: Reading,
) -> None:
    """Learn from a few labelled ECGs, and find the rest.

    Example: fewbeat teach ecgs --labels labels.csv -o run
    """
    from fewbeat.jobs import teach as jobs
    from fewbeat.jobs.predict import write_taught_annotations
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
        overwrite=overwrite,
        **vars(options),
    )
    echo(describe_run(run, output))
    if annotations:
        write_taught_annotations(run.predictions, annotations)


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
    annotations: Annotations = None,
    cluster: Cluster = None,
    as_taught: AsTaught = False,
    *,
    options: Reading,
) -> None:
    """Apply a taught model, with what review added to it, to new files.

    Example: fewbeat predict run ecgs -o new.csv
    """
    from fewbeat.jobs.predict import apply_model, saved_model, write_predictions, write_taught_annotations
    from fewbeat.jobs.summary import describe_predictions

    model, note = saved_model(run, as_taught)
    echo(note, nl=bool(note))
    predictions = apply_model(model, paths, options, metadata, output, cluster)
    written = write_predictions(predictions, output)
    if annotations:
        write_taught_annotations(predictions, annotations)
        written.append(annotations)
    echo(f"{describe_predictions(predictions)}\nWrote {', '.join(map(str, written))}.")


@app.command()
@reads_ecgs
def evaluate(
    run: RunFolder,
    labels: Labels,
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH...]", help="New ECGs. Without any, the run's own are scored."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the figures to a CSV file.")
    ] = None,
    metadata: Metadata = None,
    as_taught: AsTaught = False,
    *,
    options: Reading,
) -> None:
    """Score a run's model on patients that it has not learned from.

    Example: fewbeat evaluate run --labels truth.csv
    """
    from fewbeat.core.errors import FewbeatError
    from fewbeat.io.output import check_output
    from fewbeat.jobs import evaluate as jobs
    from fewbeat.jobs.predict import which_model
    from fewbeat.jobs.summary import describe_evaluation
    from fewbeat.run.review.reviewed import load_reviewed

    if output:
        check_output(output, [*labels, metadata])
    reviewed = load_reviewed(run, as_taught)
    note = which_model(reviewed)
    echo(note, nl=bool(note))
    evaluation = jobs.evaluate(reviewed, labels, paths or None, metadata=metadata, **vars(options))
    echo(describe_evaluation(evaluation))
    if output:
        evaluation.rows().write(output)
    try:
        jobs.add_to_report(run, evaluation)
    except FewbeatError as error:  # as in a run that is read-only
        echo(f"These figures are not in the run's report. {error}")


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
    from fewbeat.jobs.summary import describe_dataset

    dataset = write_embeddings(paths, output, encoder, options, cluster)
    echo(f"{describe_dataset(dataset)}\nWrote {output}.")
