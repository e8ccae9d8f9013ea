"""The review behind the page: the model and the run's files follow the answers in the background."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from threading import Timer

from fewbeat.core.errors import FewbeatError
from fewbeat.review.ranking import Ranking
from fewbeat.review.review import Review
from fewbeat.run.exploration import read_findings
from fewbeat.run.review.changes import Change

_HEAD_START_S = 0.04  # for drawing the next ECG, which a fit would slow by holding the interpreter
_PAUSE_S = 15.0  # without an answer, after which the result is written. An ECG takes less to read


class Session(Review):
    """Safe to share between threads."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path.resolve()
        self.findings = read_findings(self.path)  # of an explored run
        self.unsaved = ""  # why the run's files lag behind
        self._worker = ThreadPoolExecutor(1)
        self._pause = Timer(0, self.save_quietly)
        self.settle()
        self._changed()

    @property
    def is_fitting(self) -> bool:
        return self.progress is not self._ranked_for

    def ranking_within(self, patience_s: float) -> Ranking:
        """That of every answer or, if the fit takes longer than this, the one before."""
        if self.is_fitting and patience_s:
            wait([self._worker.submit(self.settle)], patience_s)
        return self.ranking

    def rename(self, old: str, new: str | None) -> list[Change]:
        return self._following(self.journal.rename(old, new))

    def undo(self, number: int) -> list[Change]:
        return self._following(self.journal.undo(number))

    def redo(self) -> list[Change]:
        return self._following(self.journal.redo())

    def close(self) -> None:
        self._pause.cancel()
        self._worker.shutdown()
        super().close()

    def _following(self, step: list[Change]) -> list[Change]:
        self._changed()
        return step

    def _changed(self) -> None:
        self._worker.submit(self._settle_soon)
        with self.journal.lock:
            self._pause.cancel()
            self._pause = Timer(_PAUSE_S, self.save_quietly)
            self._pause.daemon = True
            self._pause.start()

    def _settle_soon(self) -> None:
        while self.is_fitting:
            time.sleep(_HEAD_START_S)
            self.settle()

    def save_quietly(self) -> None:
        try:
            self.save()
            self.unsaved = ""
        except FewbeatError as error:
            self.unsaved = (
                f"Your answers are saved, but predictions.csv and the report are not up to date. {error}"
            )
