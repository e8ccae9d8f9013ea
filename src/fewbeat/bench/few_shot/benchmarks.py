"""The few-shot benchmarks on public data. PyTorch is imported only for a method that trains."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fewbeat.bench import Request, Result, protocols
from fewbeat.bench.few_shot.embeddings import (
    GLUE_METHODS,
    UCR_METHODS,
    evaluate_embeddings,
    evaluate_on_ucr,
    saved,
)
from fewbeat.bench.few_shot.methods import ready_and_trained
from fewbeat.encoder.saved import SHIPPED_ENCODERS


def ptbxl_rare(request: Request) -> Iterator[Result]:
    return _on_records(protocols.ptbxl_rare(), request, default=("base", "glue"))


def chapman_partial(request: Request) -> Iterator[Result]:
    return _on_records(protocols.chapman_partial(), request, default=("base", "glue"))


def chapman(request: Request) -> Iterator[Result]:
    """The paper's own experiment, so always as the paper describes it."""
    return _on_records(protocols.chapman_full(), replace(request, as_written=True), default=("stcp-net",))


def ecg200(request: Request) -> Iterator[Result]:
    return _on_ucr("ECG200", request)


def ecg5000(request: Request) -> Iterator[Result]:
    return _on_ucr("ECG5000", request)


def _on_records(protocol: protocols.Protocol, request: Request, default: Sequence[str]) -> Iterator[Result]:
    known = [*GLUE_METHODS, *SHIPPED_ENCODERS, *saved(request.methods)]
    ready, trained = ready_and_trained(request, default, known)
    for method in ready:
        yield from evaluate_embeddings(method, protocol)
    if trained:
        from fewbeat.bench.stcp_net import experiments, tasks

        yield from experiments.run(trained, tasks.strip_task(protocol, request.as_written), request)


def _on_ucr(name: str, request: Request) -> Iterator[Result]:
    ready, trained = ready_and_trained(request, ["stcp-net"], UCR_METHODS)
    for method in ready:
        yield from evaluate_on_ucr(method, name)
    if trained:
        from fewbeat.bench.stcp_net import experiments, tasks

        yield from experiments.run(trained, tasks.ucr_task(name, request.as_written), request)
