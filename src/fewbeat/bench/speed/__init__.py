"""How long every feature takes and how much memory it needs, beside its fastest peer."""

import compileall
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from fewbeat.bench import Request, Result
from fewbeat.bench.speed import commands, python, reading, training
from fewbeat.bench.speed.inputs import Inputs

PARTS: dict[str, Callable[[Inputs, int], Iterator[Result]]] = {
    "teach": commands.against_glue,
    "explore": commands.against_teach,
    "start": commands.start_up,
    "encoder": python.encoder,
    "waves": python.waves,
    "python": python.features,
    "read": reading.formats,
    "containers": reading.containers,
    "records": commands.more_records,
    "length": commands.more_hours,
    "train": training.training,
    "archive": commands.archive,
    "hdf5": commands.one_large_file,
}
_ON_REQUEST = ("archive", "hdf5")  # each takes as long as all the others together


def speed(request: Request) -> Iterator[Result]:
    """Each time is the median of `runs`, and of more where one takes a moment only."""
    names = request.choose(PARTS, [name for name in PARTS if name not in _ON_REQUEST])
    compileall.compile_dir(Path(__file__).parents[2], quiet=2)  # as pip has, for the peers
    with TemporaryDirectory() as scratch:
        inputs = Inputs(Path(scratch))
        for name in names:
            yield from PARTS[name](inputs, request.runs or 1)
