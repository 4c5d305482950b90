"""What each unit is worth to the query."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budget_plugins.scoring import lexical
from budget_plugins.scoring.lexical import Scores
from budget_plugins.selection.merging import Group
from budget_plugins.selection.units import Unit

_ADJOINING = 8  # characters of white space that a splitter may have stripped between two chunks
_FADE = 0.75  # of a neighbour's score, for each unit of distance
_NEIGHBOURS = 4  # on each side
_ROOMY = 30  # a budget that holds this many candidates halves the weight of the words


class Weights(NamedTuple):
    """On the scale of the retriever's order, in which rank r is worth -log(1 + r)."""

    unit: float = 5.0
    chunk: float = 3.0
    neighbours: float = 3.0


WEIGHTS = Weights()


class Evidence(NamedTuple):
    """For each unit. Word scores run from 0 to 1."""

    rank: NDArray[np.int64]
    priority: Scores
    own: Scores
    chunk: Scores
    nearby: Scores
    trust: float  # the share of the query's terms that the pool holds
    candidate_tokens: float  # roughly, on average


def gather(
    groups: Sequence[Group], units: Sequence[Sequence[Unit]], query: str, scores: Sequence[float] | None
) -> Evidence:
    """`scores` are a model's, and take the place of the units' word scores."""
    texts = [group.passage.text for group in groups]
    bases = np.cumsum([0, *(len(text) + 1 for text in texts)])
    owner = np.repeat(np.arange(len(groups)), [len(own) for own in units])
    starts, ends = (
        np.array([[u.start for own in units for u in own], [u.end for own in units for u in own]])
        + bases[owner]
    )
    ends = np.maximum(ends, starts + 1)  # a unit with no text still has a place
    members = [(m, base) for group, base in zip(groups, bases.tolist(), strict=False) for m in group.members]
    members.sort(key=lambda pair: -pair[0].candidate.rank)
    extents = np.array([(base + m.ranges[0][0], base + max(m.ranges[-1][1], 1)) for m, base in members]).T

    own, by_member, trust = np.zeros(len(starts)), np.zeros(len(members)), 0.0
    if terms := lexical.terms_of(query):
        hits = lexical.find(terms, "\n".join(texts))
        in_units, in_members = lexical.frequencies(hits, starts, ends), lexical.frequencies(hits, *extents)
        # Among sentences few words are common, so plain rarity would rate "when" nearly as it does a name.
        own = lexical.bm25(in_units, ends - starts, lexical.rarity(in_units) ** 2)
        by_member = lexical.bm25(in_members, extents[1] - extents[0], lexical.rarity(in_members))
        trust = lexical.coverage(terms, in_units)
    if scores is not None:
        own, by_member, trust = np.array(scores) - np.median(scores), by_member * trust, 1.0

    own = _scaled(own)
    rank, priority, chunk = np.zeros(len(starts), np.int64), np.zeros(len(starts)), np.zeros(len(starts))
    firsts, lasts = ends.searchsorted(extents[0], "right"), starts.searchsorted(extents[1])
    for (member, _), first, last, score in zip(members, firsts, lasts, _scaled(by_member), strict=True):
        # Where candidates overlap, the best comes last and stays.
        rank[first:last], priority[first:last] = member.candidate.rank, member.candidate.priority
        np.maximum(chunk[first:last], score, out=chunk[first:last])
    size = sum(len(member.candidate.passage.text.encode("utf-8", "replace")) for member, _ in members)
    nearby = _nearby(own, *_source_order(groups, owner))
    return Evidence(rank, priority, own, chunk, nearby, trust, size / 4 / len(members))


def worth(evidence: Evidence, limit: int) -> Scores:
    words = (
        WEIGHTS.unit * evidence.own + WEIGHTS.chunk * evidence.chunk + WEIGHTS.neighbours * evidence.nearby
    )
    # Few shared words mean another language or a paraphrase, where a match is mostly chance. And the more
    # candidates fit whole, the less there is to win by second-guessing the retriever.
    confidence: float = evidence.trust**1.5 / (1 + limit / max(evidence.candidate_tokens, 1) / _ROOMY)
    return confidence * words - np.log1p(evidence.rank)


def _scaled(scores: Scores) -> Scores:
    return np.maximum(scores, 0) / max(scores.max(), 1e-12)


def _nearby(own: Scores, order: NDArray[np.int64], joined: NDArray[np.bool_]) -> Scores:
    """The scores of the units around each, fading with distance. Squaring keeps weak matches out of it."""
    scores, stretch = own[order] ** 2, (~joined).cumsum()
    total = np.zeros(len(scores))
    for distance in range(1, _NEIGHBOURS + 1):
        share = _FADE**distance * (stretch[distance:] == stretch[:-distance])
        total[distance:] += share * scores[:-distance]
        total[:-distance] += share * scores[distance:]
    return _scaled(total[order.argsort()])


def _source_order(
    groups: Sequence[Group], owner: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The units in source order, and whether each of those directly follows the one before."""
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
