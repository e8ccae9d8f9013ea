"""fewbeat metatrain"""

import time
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from fewbeat.cli import app
from fewbeat.cli.commands.pretrain import ENCODER_ADVICE
from fewbeat.cli.options import Output, Overwrite, Paths, Reading, reads_ecgs


@app.command()
@reads_ecgs
def metatrain(
    paths: Paths,
    labels: Annotated[Path, Option(help="A table of record,label, or a folder with a subfolder a class.")],
    output: Output,
    minutes: Annotated[
        float | None, Option(help="Shorten the schedule so that the whole command takes this long.")
    ] = None,
    steps: Annotated[int, Option(help="Episodes to train on. The default is the paper's.")] = 10_000,
    seed: int = 0,
    ways: Annotated[int, Option(help="Classes in an episode.")] = 4,
    shots: Annotated[int, Option(help="Examples of each class in an episode.")] = 5,
    queries: Annotated[int, Option(help="Queries of each class in an episode.")] = 2,
    vary_rates: Annotated[
        bool, Option(help="Play each episode up to a third slower or faster. The paper does not.")
    ] = True,
    without: Annotated[str, Option(help="Parts to switch off, of wft,lstm,tsf,bdcross,whitening.")] = "",
    overwrite: Overwrite = False,
    *,
    options: Reading,
) -> None:
    """Train STCP-Net on your common classes, as an encoder for the rare ones.

    Example: fewbeat metatrain ecgs --labels truth.csv --minutes 5 -o my-encoder
    """
    started = time.monotonic()
    from fewbeat.io.folder import describe_skipped
    from fewbeat.io.folder.scan import scan
    from fewbeat.io.labels import read_labels
    from fewbeat.io.text import printable

    # Before PyTorch, so that a slip in the labels is reported at once.
    found = scan(paths, exclude=[labels], options=options)
    labelled = read_labels(labels, found.files)
    from fewbeat.training.stcp_net.folder import Metatraining, metatrain_folder

    parts = tuple(part.strip().lower() for part in without.split(",") if part.strip())
    settings = Metatraining(minutes, steps, seed, ways, shots, queries, vary_rates, parts)
    run = metatrain_folder(found.files, labelled, output, settings, options, overwrite, started)
    if skipped := found.skipped + run.skipped:
        echo(describe_skipped(skipped), err=True)
    for sentence in run.left_out:
        echo(printable(sentence), err=True)
    if run.history:
        data = f"{run.windows:,} windows of {len(run.classes)} classes"
        echo(f"Trained for {len(run.history):,} episodes on {data}.")
        echo(_selection(run.history))
    echo(f"Saved the {'encoder' if run.history else 'untrained encoder'} in {output}.")
    echo(ENCODER_ADVICE)


def _selection(history: list[dict[str, float]]) -> str:
    losses = [(-row["validation"], step) for step, row in enumerate(history, 1) if "validation" in row]
    if not losses:
        return "There were too few patients to hold some out, so the last weights were kept."
    loss, step = min(losses)
    return f"Kept the weights of episode {step:,}, whose loss on held-out patients was least: {loss:.3g}."
