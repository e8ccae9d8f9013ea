"""The few-shot benchmarks. PyTorch is imported only for a method that trains."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from fewbeat.bench import Request, Result, protocols
from fewbeat.bench.few_shot.embeddings import (
    GLUE_METHODS,
    UCR_METHODS,
    evaluate_frozen,
    evaluate_on_ucr,
    is_frozen,
)
from fewbeat.core.errors import FewbeatError, require

if TYPE_CHECKING:
    from fewbeat.bench.stcp_net.tasks import Task

_STEP_SPEED = "step-speed"
_OTHER_RECORD_METHODS = (*GLUE_METHODS, "base", "ssl", "an encoder's folder", "an .npz file of embeddings")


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
    methods = list(dict.fromkeys(request.methods or default))
    trained = _check_trained([name for name in methods if not is_frozen(name)], _OTHER_RECORD_METHODS)
    for method in filter(is_frozen, methods):
        yield from evaluate_frozen(method, protocol)
    if trained:
        from fewbeat.bench.stcp_net.tasks import strip_task

        yield from _train(trained, strip_task(protocol, paper_recipe), request)


def _on_ucr(name: str, request: Request) -> Iterator[Result]:
    methods = list(dict.fromkeys(request.methods or ["stcp-net"]))
    trained = _check_trained([method for method in methods if method not in UCR_METHODS], UCR_METHODS)
    for method in methods:
        if method in UCR_METHODS:
            yield from evaluate_on_ucr(method, name)
    if trained:
        from fewbeat.bench.stcp_net.tasks import ucr_task

        yield from _train(trained, ucr_task(name), request)


def _check_trained(methods: list[str], others: Sequence[str]) -> list[str]:
    """Refuse a misspelt method before any other has run."""
    if methods:
        require("torch", extra="bench")
        from fewbeat.bench.stcp_net.experiments import METHODS
        from fewbeat.bench.stcp_net.supervised import NETWORKS

        known = [*METHODS, *NETWORKS, _STEP_SPEED]
        if unknown := [method for method in methods if method not in known]:
            raise FewbeatError(
                f"There is no method {unknown[0]!r}. Choose from: {', '.join([*known, *others])}."
            )
    return methods


def _train(methods: Sequence[str], task: "Task", request: Request) -> Iterator[Result]:
    from fewbeat.bench.stcp_net import experiments as metatrained
    from fewbeat.bench.stcp_net import studies as stcp_studies
    from fewbeat.bench.stcp_net import supervised as stcp_supervised

    yield from metatrained.compare([name for name in methods if name in metatrained.METHODS], task, request)
    for method in methods:
        if method in stcp_supervised.NETWORKS:
            yield from stcp_supervised.evaluate_supervised(method, task, request)
    if _STEP_SPEED in methods:
        yield from stcp_studies.time_steps(task)
