"""fewbeat pretrain"""

import time
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from fewbeat.cli import app
from fewbeat.cli.options import Output, Overwrite, Paths, Reading, reads_ecgs

if TYPE_CHECKING:
    from fewbeat.training.pretrain import Pretrained

ENCODER_ADVICE = "It may do worse than base: teach --encoder tries both on your examples and says which wins."


@app.command()
@reads_ecgs
def pretrain(
    paths: Paths,
    output: Output,
    method: Annotated[
        str, Option(help="beat-ssl, nerula, simclr, byol, clocs, ts2vec, domain-ssl or mae.")
    ] = "beat-ssl",
    minutes: Annotated[
        float | None, Option(help="Time for the whole command (default 10). 0 saves the encoder untrained.")
    ] = None,
    steps: Annotated[int | None, Option(help="Train for this many steps: an exactly repeatable run.")] = None,
    start: Annotated[
        str | None,
        Option("--from", help="Go on from a shipped encoder or a folder, and not from scratch."),
    ] = None,
    seed: int = 0,
    batch_size: Annotated[int, Option(help="Windows in a step, over all processes.")] = 64,
    learning_rate: Annotated[float | None, Option(help="The default depends on the method.")] = None,
    rate: Annotated[float | None, Option(help="The new encoder's sampling rate in Hz (default 100).")] = None,
    overwrite: Overwrite = False,
    *,
    options: Reading,
) -> None:
    """Train an encoder on your own ECGs, without labels. Run it again to resume.

    Example: fewbeat pretrain ecgs --from base --minutes 5 -o my-encoder
    """
    started = time.monotonic()
    from fewbeat.io.folder import describe_skipped
    from fewbeat.nn.distributed import process_index
    from fewbeat.training import pretrain as training

    settings = training.Pretraining(method, minutes, steps, start, seed, batch_size, learning_rate, rate)
    run = training.pretrain(paths, output, settings, options, overwrite, started)
    if process_index():
        return
    if run.skipped:
        echo(describe_skipped(run.skipped), err=True)
    if run.history:
        _report(run)
    echo(f"Saved the encoder{'' if run.history else ', with no training,'} in {output}.")
    echo(ENCODER_ADVICE)


def _report(run: "Pretrained") -> None:
    if run.resumed:
        echo("Resumed an unfinished run.")
    echo(f"Trained for {len(run.history):,} steps on {run.windows:,} windows of {run.records:,} recordings.")
    if not run.used_all:
        echo("The time was too short to prepare all of your data. Raise --minutes to use the rest.")
    echo(
        f"Loss {run.history[0]['loss']:.3g} to {run.recent('loss'):.3g}, rank {run.recent('rank'):.1f}, "
        f"{run.waiting_share:.1%} of the time waiting for data. See curves.svg."
    )
    if run.has_collapsed:
        echo(
            "The embeddings have collapsed and tell little apart. Try more data or another method.", err=True
        )
