"""What each unit is worth to the query."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budget_plugins.selection import lexical
from budget_plugins.selection.lexical import Scores
from budget_plugins.selection.merging import Group
from budget_plugins.selection.units import Unit

_ADJOINING = 8  # characters of white space that a splitter may have stripped between two chunks


class Weights(NamedTuple):
    """On the scale of the retriever's order, in which rank r is worth -log(1 + r)."""

    unit: float = 3.0
    chunk: float = 2.0
    neighbours: float = 2.0
    fade: float = 0.6


WEIGHTS = Weights()


class Evidence(NamedTuple):
    """For each unit. Word scores run from 0 to 1."""

    rank: NDArray[np.int64]
    own: Scores
    chunk: Scores
    trust: float  # how much of the query the pool's words can speak to
    order: NDArray[np.int64]  # the units in source order,
    joined: NDArray[np.bool_]  # and whether each of those directly follows the one before


def gather(
    groups: Sequence[Group], units: Sequence[Sequence[Unit]], query: str, scores: Sequence[float] | None
) -> Evidence:
    """`scores` are a model's, and take the place of the units' word scores."""
    texts = [group.passage.text for group in groups]
    bases = np.cumsum([0, *(len(text) + 1 for text in texts)])
    owner = np.repeat(np.arange(len(groups)), [len(own) for own in units])
    starts, ends = np.array([unit[:2] for own in units for unit in own]).T + bases[owner]
    members = [(m, base) for group, base in zip(groups, bases.tolist(), strict=False) for m in group.members]
    members.sort(key=lambda pair: -pair[0].candidate.rank)
    extents = np.array([(base + m.ranges[0][0], base + m.ranges[-1][1]) for m, base in members]).T

    own, by_member, trust = np.zeros(len(starts)), np.zeros(len(members)), 0.0
    if terms := lexical.terms_of(query):
        hits = lexical.find(terms, "\n".join(texts))
        in_units, in_members = lexical.frequencies(hits, starts, ends), lexical.frequencies(hits, *extents)
        own = lexical.bm25(in_units, ends - starts, lexical.rarity(in_units))
        by_member = lexical.bm25(in_members, extents[1] - extents[0], lexical.rarity(in_members))
        trust = float(in_units.any(axis=1).mean())
    if scores is not None:
        own, by_member, trust = np.array(scores) - np.median(scores), by_member * trust, 1.0

    rank, chunk = np.zeros(len(starts), np.int64), np.zeros(len(starts))
    firsts, lasts = ends.searchsorted(extents[0], "right"), starts.searchsorted(extents[1])
    for (member, _), first, last, score in zip(members, firsts, lasts, _scaled(by_member), strict=True):
        rank[first:last] = member.candidate.rank  # the best comes last, and stays
        np.maximum(chunk[first:last], score, out=chunk[first:last])
    return Evidence(rank, _scaled(own), chunk, trust, *_source_order(groups, owner))


def worth(evidence: Evidence, weights: Weights = WEIGHTS) -> Scores:
    words = weights.unit * evidence.own + weights.chunk * evidence.chunk
    words += weights.neighbours * _scaled(_nearby(evidence, weights.fade))
    return evidence.trust**2 * words - np.log1p(evidence.rank)


def _scaled(scores: Scores) -> Scores:
    return np.maximum(scores, 0) / max(scores.max(), 1e-12)


def _nearby(evidence: Evidence, fade: float) -> Scores:
    """The scores of the units around each, fading with distance."""
    scores, stretch = evidence.own[evidence.order] ** 2, (~evidence.joined).cumsum()
    total = np.zeros(len(scores))
    for distance in range(1, 5):
        share = fade**distance * (stretch[distance:] == stretch[:-distance])
        total[distance:] += share * scores[:-distance]
        total[:-distance] += share * scores[distance:]
    return total[evidence.order.argsort()]


def _source_order(
    groups: Sequence[Group], owner: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    passages = [group.passage for group in groups]
    placed = sorted(range(len(groups)), key=lambda i: (passages[i].document_id or "", passages[i].start or 0))
    follows = np.zeros(len(groups), bool)
    for before, index in itertools.pairwise(placed):
        a, b = passages[before], passages[index]
        if a.document_id and a.document_id == b.document_id and a.end is not None and b.start is not None:
            follows[index] = 0 <= b.start - a.end <= _ADJOINING
    order = np.argsort(np.argsort(placed)[owner], kind="stable")
    in_order = owner[order]
    return order, (in_order == np.roll(in_order, 1)) | follows[in_order]
