"""The few-shot benchmarks."""

from collections.abc import Iterator

from fewbeat.bench import Request, Result, protocols
from fewbeat.bench.frozen_fewshot import evaluate_frozen


def ptbxl_rare(request: Request) -> Iterator[Result]:
    return _on_records(protocols.ptbxl_rare(), request)


def chapman_partial(request: Request) -> Iterator[Result]:
    return _on_records(protocols.chapman_partial(), request)


def chapman(request: Request) -> Iterator[Result]:
    return _on_records(protocols.chapman_full(), request)


def _on_records(protocol: protocols.Protocol, request: Request) -> Iterator[Result]:
    for method in request.methods or ("base", "glue"):
        yield from evaluate_frozen(method, protocol)
