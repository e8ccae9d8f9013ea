"""The speed of a short training run. These methods have no public code to compare with."""

from collections.abc import Callable, Iterator
from functools import partial

from fewbeat.bench import Result
from fewbeat.bench.speed.inputs import FEW_RECORDS, Inputs, label_some
from fewbeat.bench.speed.timing import call, run_module, uncached
from fewbeat.core.errors import require
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import scan
from fewbeat.io.labels import read_labels

_STEPS = 20


def training(inputs: Inputs, runs: int) -> Iterator[Result]:
    require("torch", extra="train")
    from fewbeat.training.pretrain import Pretraining, pretrain
    from fewbeat.training.stcp_net.folder import Metatraining, metatrain_folder

    folder, output = inputs.resting(FEW_RECORDS), inputs.scratch / "encoder"
    files = scan(folder).files
    labels = label_some(inputs.scratch / "all.csv", files, per_class=FEW_RECORDS)
    known, one_lead = read_labels(labels, files), ReadOptions(use_leads="II")
    ways: dict[str, tuple[list[object], Callable[..., object]]] = {
        "pretrain": ([], partial(pretrain, list(files.values()), output, Pretraining(steps=_STEPS))),
        "metatrain": (
            ["--labels", labels, "--use-leads", "II"],
            partial(metatrain_folder, files, known, output, Metatraining(steps=_STEPS), one_lead),
        ),
    }
    size = f"{FEW_RECORDS} records, {_STEPS} steps"
    for command, (flags, function) in ways.items():
        arguments = (command, folder, *flags, "--steps", _STEPS, "-o", output, "--overwrite")
        whole = uncached(partial(run_module, "fewbeat", *arguments), runs)
        yield from whole.results("fewbeat", f"{command}, {size}")
        inside = uncached(partial(call, partial(function, overwrite=True)), runs)
        yield from inside.results("fewbeat", f"{command} in Python, {size}")
