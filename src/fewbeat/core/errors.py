"""The one error that users are meant to see."""

import re
from importlib.util import find_spec

# A flag, and after it a value if there is one: a number, a unit, a task or a list.
_FLAG = re.compile(
    r"(?<=[ (])(-o|--[a-z]+(?:-[a-z]+)*)(?=[ ,;:)]|\.?$|\. )"
    r"(?: (\d+(?:\.\d+)?|[mu]?V\b|classes\b|number\b|\w+(?:,\w+)+))?"
)


class FewbeatError(ValueError):
    """Bad input. The message names the cause and the remedy; the command line prints only that.

    Messages are written with the command line's flags. In Python they show the keywords instead.
    """

    shows_flags = False  # true while a command runs

    @property
    def message(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return self.message if self.shows_flags else _FLAG.sub(_as_keyword, self.message)


def _as_keyword(match: re.Match[str]) -> str:
    keyword, value = "output" if match[1] == "-o" else match[1].removeprefix("--"), match[2]
    if keyword in ("overwrite", "closed"):
        return f"{keyword}=True{match[0].removeprefix(match[1])}"
    shown = "" if value is None else value if value[0].isdigit() else f'"{value}"'
    return f"{keyword.replace('-', '_')}={shown}"


def require(package: str, extra: str) -> None:
    """Stop with the install command if an optional package is missing."""
    if find_spec(package) is None:
        raise FewbeatError(
            f"This needs {package}, which is not installed: it comes with fewbeat[{extra}]. "
            f'In your copy of fewbeat, run: pip install ".[{extra}]"'
        )
