"""Running results along chains of consecutive entries, without a loop over the chains or their entries."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxc.linalg.arrays import Cells, Floats, Ints, Mask, Numbers


def from_the_end(combine: np.ufunc, values: Numbers, continues: Mask) -> Numbers:
    """For each entry, the combination of all from there to the end of its chain. The reach doubles at each pass."""
    result, reaches, step = values.copy(), continues.copy(), 1
    while len(at := np.flatnonzero(reaches)):
        result[at], reaches[at] = combine(result[at], result[at + step]), reaches[at + step]
        step *= 2
    return result


def recurrence(links: Floats, inputs: Floats, *, forward: bool = False) -> Floats:
    """Solves xₖ = inputsₖ + linksₖ·xₖ₊₁, or `forward`, xₖ₊₁ = inputsₖ₊₁ + linksₖ·xₖ."""
    from scipy.linalg.lapack import dtbtrs

    if not inputs.size:  # SciPy's `dtbtrs` corrupts the heap when the right side has no columns.
        return np.zeros(inputs.shape)
    bands = np.array([-np.roll(links, 1), np.ones(len(links))])
    solved: Floats = dtbtrs(bands, inputs.reshape(len(links), -1), trans="T" if forward else "N")[0]
    return solved.reshape(inputs.shape)


class Chains(NamedTuple):
    """An order of items in which each of some sets is the end of a chain."""

    members: Ints  # For each place, one member that is the item there.
    continues: Mask
    starts: Ints  # Each set starts at this place.
    places: Ints  # Each member's item is at this place.


def apart(sets: Ints) -> Chains:
    """Each set is a chain of its own. The members' `sets` are numbered in rising order, and none is empty."""
    continues, members = np.append(sets[1:] == sets[:-1], False), np.arange(len(sets))
    return Chains(members, continues, np.flatnonzero(np.append(True, ~continues[:-1])), members)


def nested(sets: Ints, items: Cells) -> Chains | None:
    """The same with each item once, if any two sets are disjoint or one holds the other, in a single line."""
    _, members, items, uses = np.unique(items, return_index=True, return_inverse=True, return_counts=True)
    starts, sizes = apart(sets).starts, np.bincount(sets)
    # The item that is used most is in every set of its chain, and so names the chain.
    ranks = np.argsort(np.argsort(uses, kind="stable"))
    chain_of_set = np.maximum.reduceat(ranks[items], starts)
    chains = chain_of_set[sets[members]]
    order = np.lexsort((ranks, chains))
    places, ends = np.argsort(order)[items], np.searchsorted(chains[order], chain_of_set, "right")
    offsets = places - (ends - sizes)[sets]
    if (offsets < 0).any() or (offsets >= sizes[sets]).any() or (chains[items] != chain_of_set[sets]).any():
        return None
    if np.bincount(starts[sets] + offsets).max() > 1:
        return None
    return Chains(members[order], apart(chains[order]).continues, ends - sizes, places)
