"""Sorting the methods of a request into those that are ready and those that must be trained."""

from collections.abc import Sequence

from fewbeat.bench import Request
from fewbeat.core.errors import require


def ready_and_trained(
    request: Request, default: Sequence[str], ready: Sequence[str]
) -> tuple[list[str], list[str]]:
    """`stcp-net` may be either: it is the shipped encoder, unless the request is one to train.

    Such a request gives steps, asks for the paper's recipe, or names a method that has no weights.
    """
    has_weights = set(request.methods or default) <= set(ready)
    if has_weights and request.steps is None and not request.as_written:
        return request.choose(ready, default), []
    require("torch", extra="train")
    from fewbeat.bench.stcp_net.experiments import NAMES

    methods = request.choose(dict.fromkeys([*NAMES, *ready]), default)
    return [name for name in methods if name not in NAMES], [name for name in methods if name in NAMES]
