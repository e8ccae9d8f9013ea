"""Many ECGs at once, each drawn small, with the answer that it starts from."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.pipeline.targets import Target
from fewbeat.review.asking import Candidate
from fewbeat.review.drawing import draw_tile, rate_of
from fewbeat.review.ranking import Ranking
from fewbeat.review.requests import Json

SHEET_SIZES = (8, 12, 18, 24)


def legible_size(found: Sequence[Candidate], is_median: bool) -> int:
    """As many as leave a P wave readable on a laptop. Beats are narrower than strips."""
    are_beats = is_median or all(candidate.target.is_brief for candidate in found)
    return SHEET_SIZES[1] if are_beats else SHEET_SIZES[0]


def with_kept(found: Sequence[Candidate], kept: Sequence[Target]) -> list[Candidate]:
    """With the tiles that the person has marked and not saved, in place of the last unmarked ones."""
    offered = {candidate.target for candidate in found}
    missing = [Candidate(target, None, False) for target in kept if target not in offered]
    unmarked = [candidate for candidate in found if candidate.target not in kept]
    making_room = unmarked[max(0, len(unmarked) - len(missing)) :]
    return [candidate for candidate in found if candidate not in making_room] + missing


class Sheets:
    def __init__(self, read: Callable[[int], Recording]) -> None:
        self._read = read
        self._drawn = lru_cache(maxsize=256)(self._draw)

    def tile(self, ranking: Ranking, candidate: Candidate, is_median: bool) -> Json:
        """In the leads of the class's focus. One that cannot be drawn is skipped."""
        target, label = candidate.target, candidate.label
        tile = {
            "target": target._asdict(),
            "label": label,
            "asked_about": label,
            "purpose": candidate.purpose,
        }
        leads = tuple(ranking.run.model.focus.leads(label)) if label else ()
        try:
            drawing = self._drawn(ranking.run.dataset.row_of[target.record], target, leads, is_median)
        except FewbeatError as error:
            return tile | {"kind": "skip", "error": str(error)}
        return tile | drawing | {"kind": "label" if candidate.is_likely else "reject"}

    def _draw(self, row: int, target: Target, leads: tuple[str, ...], is_median: bool) -> Json:
        recording = self._read(row)
        rate = "" if target.is_brief else rate_of(recording, target)
        return {"svg": draw_tile(recording, target, leads, is_median), "rate": rate}
