"""How long every feature takes and how much memory it needs, beside its fastest peer."""

import compileall
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from fewbeat.bench import Request, Result
from fewbeat.bench.speed import commands as speed_commands
from fewbeat.bench.speed import python as speed_python
from fewbeat.bench.speed import reading as speed_reading
from fewbeat.bench.speed import training as speed_training
from fewbeat.bench.speed.inputs import Inputs
from fewbeat.core.errors import FewbeatError

PARTS: dict[str, Callable[[Inputs, int], Iterator[Result]]] = {
    "teach": speed_commands.against_glue,
    "start": speed_commands.start_up,
    "encoder": speed_python.encoder,
    "waves": speed_python.waves,
    "python": speed_python.features,
    "read": speed_reading.formats,
    "records": speed_commands.more_records,
    "length": speed_commands.more_hours,
    "train": speed_training.training,
    "archive": speed_commands.archive,
}
_ON_REQUEST = ("archive",)  # takes as long as all the others together


def speed(request: Request) -> Iterator[Result]:
    """Each time is the median of `runs`, and of more where one takes a moment only."""
    names = request.methods or [name for name in PARTS if name not in _ON_REQUEST]
    if unknown := [name for name in names if name not in PARTS]:
        raise FewbeatError(
            f"The speed benchmark has no part {unknown[0]!r}. Choose from: {', '.join(PARTS)}."
        )
    compileall.compile_dir(Path(__file__).parents[2], quiet=2)  # as pip has, for the peers
    with TemporaryDirectory() as scratch:
        inputs = Inputs(Path(scratch))
        for name in names:
            yield from PARTS[name](inputs, request.runs or 1)
