"""fewbeat review"""

from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from fewbeat.cli import app
from fewbeat.cli.options import RunFolder

if TYPE_CHECKING:
    from fewbeat.review.session import Session


@app.command()
def review(
    run: RunFolder,
    port: Annotated[int, Option(min=0, max=65535, show_default=False, help="By default, any free one.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
) -> None:
    """Look at what was found, label it, and see the ranking improve.

    Example: fewbeat review run
    """
    import threading
    import webbrowser

    from fewbeat.io.output import REVIEW_FOLDER
    from fewbeat.review.server import serve
    from fewbeat.run.review.store import LABELS_FILE

    def announce(url: str, session: "Session") -> None:
        echo(f"Review at {url}\nAnswers are saved in {run / REVIEW_FOLDER / LABELS_FILE}. Stop with Ctrl+C.")
        echo(session.journal.notice, nl=bool(session.journal.notice))
        if not no_browser:  # some browsers return only when they close
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    serve(run, port, announce)
    echo(f"The result is in {run}.")
