"""The manual as a site: sphinx-build docs build/site"""

from pygments.lexers import TextLexer
from typer.main import get_command
from typer.testing import CliRunner

import fewbeat
from fewbeat.cli import app

project, release, html_theme = "fewbeat", fewbeat.__version__, "furo"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
autodoc_typehints, autodoc_member_order, default_role = "none", "bysource", "code"
html_show_copyright, smartquotes = False, False


def _with_commands(_: object, page: str, source: list[str]) -> None:
    if page == "reference/commands":
        for name in get_command(app).commands:
            for command in [name] if name != "data" else ["data list", "data get"]:
                shown = CliRunner().invoke(app, [*command.split(), "--help"], prog_name="fewbeat").output
                source[0] += f"\n## {command}\n\n```text\n{shown}```\n"


def setup(sphinx) -> None:
    sphinx.add_lexer("csv", TextLexer)
    sphinx.connect("source-read", _with_commands)
