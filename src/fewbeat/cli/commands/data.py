"""fewbeat data"""

from typing import Annotated

from typer import Argument, Typer, echo

from fewbeat.cli import app

data = Typer(help="Public data sets, kept in $FEWBEAT_DATA or the user's cache folder.", no_args_is_help=True)
app.add_typer(data, name="data")


@data.command()
def get(name: Annotated[str, Argument(metavar="NAME", help="One of those in: fewbeat data list")]) -> None:
    """Download a set from its publisher. Run it again to resume, or to check the files."""
    from fewbeat.datasets.download import download
    from fewbeat.datasets.download.sources import PUBLISHED

    folder = download(name)
    echo(f"{PUBLISHED[name].title} is in {folder}. Terms and credit: {PUBLISHED[name].terms}.")


@data.command("list")
def list_sets() -> None:
    """Show the sets that can be downloaded, with their terms."""
    from fewbeat.datasets.download.sources import PUBLISHED

    for name, published in PUBLISHED.items():
        echo(f"{name:<10}{published.title} ({published.terms})")
