"""fewbeat rebuild"""

from enum import StrEnum
from importlib import import_module
from typing import Annotated

from typer import Argument, Option, echo

from fewbeat.cli import app
from fewbeat.cli.options import Output, Overwrite


class Shipped(StrEnum):
    """Each is trained with the help of the shipped copies of those before it."""

    DETECTOR = "detector"
    RHYTHM = "rhythm"
    CLASSIFIER = "classifier"
    DELINEATOR = "delineator"
    SSL = "ssl"
    BASE = "base"
    READOUT = "readout"
    HEAD = "head"
    STCP_NET = "stcp-net"
    BEAT_SSL = "beat-ssl"
    NERULA = "nerula"


_FOLDERS = dict.fromkeys(("detector", "rhythm", "classifier", "delineator"), "waves.") | dict.fromkeys(
    ("ssl", "base", "beat-ssl", "nerula"), "encoders."
)


@app.command(hidden=True)
def rebuild(
    name: Annotated[Shipped, Argument(help="The model to train.")],
    output: Output,
    steps: Annotated[int | None, Option(min=1, help="Train for this many steps, not the recipe's.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Train one of the shipped models again from the public data.

    Example: fewbeat rebuild readout -o readout
    """
    from fewbeat.io.output import whole_folder

    recipe = import_module(f"fewbeat.recipes.{_FOLDERS.get(name, '')}{name.replace('-', '_')}")
    with whole_folder(output, overwrite) as draft:
        recipe.build(draft, steps)
    echo(f"Wrote {output}.")
