"""Working through many files, here or on a cluster and in order, where one bad file never stops the rest."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

from fewbeat.core.errors import FewbeatError
from fewbeat.core.parallel import map_in_threads, thread_count
from fewbeat.core.progress import progress_bar
from fewbeat.io.folder.scan import Batch, Skipped, in_batches
from fewbeat.io.text import printable

Result = TypeVar("Result")


def map_files(
    work: Callable[[Path], Result],
    files: Mapping[str, Path],
    skipped: list[Skipped],
    description: str = "Reading",
) -> Iterator[tuple[str, Result]]:
    """Yield (record id, `work(path)`) in order, adding each file that fails to `skipped`."""
    return map_records(lambda _, path: work(path), files, skipped, description)


def map_records(
    work: Callable[[str, Path], Result],
    files: Mapping[str, Path],
    skipped: list[Skipped],
    description: str = "Reading",
    cluster: str | None = None,
) -> Iterator[tuple[str, Result]]:
    """As `map_files`, for work that needs the record id too."""
    return map_batches(partial(_attempt_each, work), files, skipped, description, 1, cluster)


def map_batches(
    work: Callable[[Batch], list[Result | Skipped]],
    files: Mapping[str, Path],
    skipped: list[Skipped],
    description: str,
    most: int,
    cluster: str | None = None,
) -> Iterator[Result]:
    """Yield the results of `work`, which takes up to `most` files at a time and gives an outcome for each.

    It runs on this machine's cores, or on the Dask cluster at the address `cluster`. Only a few
    results wait in memory at a time. If every file fails, so does the whole.
    """
    if cluster is None:
        batches = map_in_threads(work, in_batches(files.items(), most, thread_count()))
    else:
        from fewbeat.io.folder.cluster import map_on_cluster

        batches = map_on_cluster(work, list(files.items()), cluster)
    yield from gather(batches, len(files), skipped, description)


def gather(
    batches: Iterable[list[Result | Skipped]], count: int, skipped: list[Skipped], description: str
) -> Iterator[Result]:
    """Yield the results of `count` files under a progress bar, and add those that failed to `skipped`."""
    failures: list[Skipped] = []
    with progress_bar(description, count) as advance:
        for outcomes in batches:
            advance(len(outcomes))
            for outcome in outcomes:
                if isinstance(outcome, Skipped):
                    failures.append(outcome)
                    skipped.append(outcome)
                else:
                    yield outcome
    if failures and len(failures) == count:
        raise nothing_read(failures)


def _attempt_each(work: Callable[[str, Path], Result], batch: Batch) -> list[tuple[str, Result] | Skipped]:
    return [attempt(partial(work, record), record, path) for record, path in batch]


def attempt(work: Callable[[Path], Result], record: str, path: Path) -> tuple[str, Result] | Skipped:
    try:
        return record, work(path)
    except FewbeatError as error:
        return Skipped(record, path, error.message)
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
