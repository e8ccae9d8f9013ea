"""The command line: parse, call the library, print."""

import atexit
import gc
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from fewbeat.core.errors import FewbeatError
from fewbeat.core.processes import reuse_freed_memory
from fewbeat.core.version import __version__

app = typer.Typer(
    help="Teach a computer a new ECG finding from a handful of examples. Try: fewbeat demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing Rich would double the time to --help
)

_modules = [module.name for module in pkgutil.iter_modules(import_module("fewbeat.cli.commands").__path__)]
for _name in ("teach", "review", *_modules):  # --help lists the main job first
    import_module(f"fewbeat.cli.commands.{_name}")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"fewbeat {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Makes `fewbeat` a group of commands."""


@contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """Leave as on Ctrl-C, so that drafts and unpacked ECGs are removed."""
    if threading.current_thread() is not threading.main_thread():  # only that one receives signals
        yield
        return
    earlier_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)


def main(arguments: list[str] | None = None) -> None:
    gc.set_threshold(10_000)  # imports and long lists of records would set off hundreds of vain collections
    atexit.register(gc.freeze)  # nor is one needed at the end
    reuse_freed_memory()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # its idle threads would spin on our cores
    if isinstance(sys.stdout, TextIOWrapper):  # on Windows, a pipe takes few characters
        sys.stdout.reconfigure(errors="backslashreplace")
    FewbeatError.shows_flags = True
    try:
        with _tidy_on_sigterm():
            app(arguments, prog_name="fewbeat")
    except (FewbeatError, OSError) as error:
        from fewbeat.io.text import printable

        print("Error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(1)
    finally:
        FewbeatError.shows_flags = False
