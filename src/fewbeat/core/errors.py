"""The one error that users are meant to see."""

from importlib.util import find_spec


class FewbeatError(ValueError):
    """Bad input. The message names the cause and the remedy; the command line prints only that."""


def require(package: str, extra: str) -> None:
    """Stop with the install command if an optional package is missing."""
    if find_spec(package) is None:
        raise FewbeatError(
            f"This needs {package}, which is not installed: it comes with fewbeat[{extra}]. "
            f'In your copy of fewbeat, run: pip install ".[{extra}]"'
        )
