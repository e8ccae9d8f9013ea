"""The loss of a prototypical network, and STCP-Net's shift of the queries."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from fewbeat.core.errors import FewbeatError
from fewbeat.heads.prototypes import class_means, shift_queries, squared_distances

# (support (examples, features), 0/1 membership (classes, examples), queries) -> logits (queries, classes)
Rule = Callable[[Tensor, Tensor, Tensor], Tensor]

_COSINE_SCALE = 10.0  # bare cosines span too little for a softmax to ever be sure


def prototypical_loss(
    support: Tensor, support_labels: Tensor, queries: Tensor, query_labels: Tensor
) -> Tensor:
    """The cross-entropy of the queries' classes, by their distances to the classes' means (eq. 8 and 11).

    Distances are squared, as in Snell et al. 2017. STCP-Net passes the queries through :func:`bdcross` first.

    Args:
        support: The embeddings of the examples, (examples, features).
        support_labels: Their classes as any integers, (examples,).
        queries: The embeddings to classify, (queries, features).
        query_labels: Their classes, (queries,). Each must have an example.

    Example:
        >>> import torch
        >>> embeddings, labels = torch.eye(2), torch.tensor([7, 3])
        >>> prototypical_loss(embeddings, labels, embeddings, labels)
        tensor(0.1269)
    """
    _check_embeddings(support, queries)
    if support_labels.shape != support.shape[:1] or query_labels.shape != queries.shape[:1]:
        raise FewbeatError(
            f"Give one label for each of the {len(support)} examples and {len(queries)} queries, "
            f"not {tuple(support_labels.shape)} and {tuple(query_labels.shape)}."
        )
    classes = support_labels.unique()
    is_of_class = query_labels[:, None] == classes
    if strangers := query_labels[~is_of_class.any(dim=1)].tolist():
        raise FewbeatError(f"A query is of class {strangers[0]}, of which the support has no example.")
    membership = (classes[:, None] == support_labels).to(support.dtype)
    logits = prototype_logits(support, membership, queries)
    return functional.cross_entropy(logits, is_of_class.to(logits.dtype))


def bdcross(support: Tensor, queries: Tensor) -> Tensor:
    """The queries, moved so that their mean meets the support's (eq. 9-10). Both are (records, features).

    It is sound only when both have the same mix of classes. A lone query lands on the support's mean,
    whatever it was.
    """
    _check_embeddings(support, queries)
    return shift_queries(support, queries)


def prototype_logits(support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
    """The `Rule` of ProtoNet."""
    return -squared_distances(queries, class_means(support, membership))


def bdcross_logits(support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
    """The `Rule` of STCP-Net."""
    return prototype_logits(support, membership, bdcross(support, queries))


def matching_logits(support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
    """The `Rule` of MatchingNet (Vinyals et al. 2016): the log of the attention on each class's examples."""
    cosines = functional.normalize(queries) @ functional.normalize(support).T
    attention = (_COSINE_SCALE * cosines).softmax(dim=1)
    return (attention @ membership.T).log()


def _check_embeddings(support: Tensor, queries: Tensor) -> None:
    if support.ndim != 2 or queries.shape[1:] != support.shape[1:]:
        raise FewbeatError(
            "The support and the queries must be embeddings, (records, features), "
            f"not {tuple(support.shape)} and {tuple(queries.shape)}."
        )
