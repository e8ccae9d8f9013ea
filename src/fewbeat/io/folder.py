"""Working through many files, in threads and in order, where one bad file never stops the rest."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from fewbeat.errors import FewbeatError
from fewbeat.io.scan import Skipped
from fewbeat.io.text import printable
from fewbeat.parallel import map_in_threads
from fewbeat.progress import progress_bar

Result = TypeVar("Result")


def map_files(
    work: Callable[[Path], Result],
    files: Mapping[str, Path],
    skipped: list[Skipped],
    description: str = "Reading",
) -> Iterator[tuple[str, Result]]:
    """Yield (record id, `work(path)`) in order, adding each file that fails to `skipped`.

    Only a few results wait in memory at a time. If every file fails, so does the whole.
    """
    failures: list[Skipped] = []
    with progress_bar(description, len(files)) as advance:
        for outcome in map_in_threads(lambda item: attempt(work, *item), files.items()):
            advance(1)
            if isinstance(outcome, Skipped):
                failures.append(outcome)
                skipped.append(outcome)
            else:
                yield outcome
    if failures and len(failures) == len(files):
        raise nothing_read(failures)


def attempt(work: Callable[[Path], Result], record: str, path: Path) -> tuple[str, Result] | Skipped:
    try:
        return record, work(path)
    except FewbeatError as error:
        return Skipped(record, path, str(error))
    except Exception as error:
        return Skipped(record, path, f"{path} could not be processed ({type(error).__name__}: {error}).")


def nothing_read(failures: list[Skipped]) -> FewbeatError:
    """The error of a job in which no file could be read: the commonest reason, once."""
    causes = [failure.reason.replace(str(failure.path), "") for failure in failures]
    reason = failures[causes.index(Counter(causes).most_common(1)[0][0])].reason
    return FewbeatError(
        reason if len(failures) == 1 else f"None of the {len(failures):,} files could be read. {reason}"
    )


def describe_skipped(skipped: list[Skipped]) -> str:
    """Lines for the terminal: each file that was skipped, with the reason."""
    return "\n".join(printable(f"Skipped {item.record}: {item.reason}") for item in skipped)
