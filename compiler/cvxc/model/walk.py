"""These traverse a graph in post-order without recursion, since sums and chains of definitions have no limit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

N = TypeVar("N", bound=Hashable)
R = TypeVar("R")


def post_order(roots: Iterable[N], children: Callable[[N], Sequence[N]], done: Container[N] = ()) -> Iterator[N]:
    """Each node that is not `done`, once, after its children."""
    seen: set[N] = set()
    pending = [(root, False) for root in roots][::-1]
    while pending:
        node, expanded = pending.pop()
        if expanded:
            yield node
        elif node not in seen and node not in done:
            seen.add(node)
            pending.append((node, True))
            pending.extend([(child, False) for child in reversed(children(node))])


def fold(roots: Sequence[N], children: Callable[[N], Sequence[N]], visit: Callable[[N, list[R]], R]) -> list[R]:
    """The roots' results. Every other result is dropped after its last use, since it may be as large as the data."""
    order = [(node, children(node)) for node in post_order(roots, children)]
    uses = Counter([*roots, *(child for _, below in order for child in below)])
    results: dict[N, R] = {}
    for node, below in order:
        results[node] = visit(node, [results[child] for child in below])
        for child in below:
            uses[child] -= 1
            if not uses[child]:
                del results[child]
    return [results[root] for root in roots]
