"""The few-shot benchmarks. PyTorch is imported only for a method that trains."""

from collections.abc import Iterator, Sequence

from fewbeat.bench import Request, Result, protocols
from fewbeat.bench.few_shot.embeddings import (
    GLUE_METHODS,
    UCR_METHODS,
    evaluate_embeddings,
    evaluate_on_ucr,
    saved,
)
from fewbeat.core.errors import require
from fewbeat.encoder.saved import SHIPPED_ENCODERS


def ptbxl_rare(request: Request) -> Iterator[Result]:
    return _on_records(protocols.ptbxl_rare(), request, default=("base", "glue"))


def chapman_partial(request: Request) -> Iterator[Result]:
    return _on_records(protocols.chapman_partial(), request, default=("base", "glue"))


def chapman(request: Request) -> Iterator[Result]:
    return _on_records(protocols.chapman_full(), request, default=("stcp-net",), paper_recipe=True)


def ecg200(request: Request) -> Iterator[Result]:
    return _on_ucr("ECG200", request)


def ecg5000(request: Request) -> Iterator[Result]:
    return _on_ucr("ECG5000", request)


def _on_records(
    protocol: protocols.Protocol, request: Request, default: Sequence[str], paper_recipe: bool = False
) -> Iterator[Result]:
    ready, trained = _sorted(request, default, [*GLUE_METHODS, *SHIPPED_ENCODERS, *saved(request.methods)])
    for method in ready:
        yield from evaluate_embeddings(method, protocol)
    if trained:
        from fewbeat.bench.stcp_net import experiments, tasks

        yield from experiments.run(trained, tasks.strip_task(protocol, paper_recipe), request)


def _on_ucr(name: str, request: Request) -> Iterator[Result]:
    ready, trained = _sorted(request, ["stcp-net"], UCR_METHODS)
    for method in ready:
        yield from evaluate_on_ucr(method, name)
    if trained:
        from fewbeat.bench.stcp_net import experiments, tasks

        yield from experiments.run(trained, tasks.ucr_task(name), request)


def _sorted(request: Request, default: Sequence[str], ready: Sequence[str]) -> tuple[list[str], list[str]]:
    """The methods asked for: those among `ready`, and those that must be trained."""
    if not set(request.methods or default) - set(ready):
        return request.choose(ready, default), []
    require("torch", extra="bench")
    from fewbeat.bench.stcp_net.experiments import NAMES

    methods = request.choose([*NAMES, *ready], default)
    return [name for name in methods if name in ready], [name for name in methods if name in NAMES]
