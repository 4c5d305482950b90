"""Where the words of the query and of the conversation occur in the candidates."""

import itertools
import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from budget_plugins.core.metadata import section_of, value_of
from budget_plugins.core.passage import Passage
from budget_plugins.scoring import lexical
from budget_plugins.scoring.features import scaled
from budget_plugins.scoring.lexical import Scores
from budget_plugins.selection.merging import Group

Indexes: TypeAlias = NDArray[np.int64]

_LONGEST_LABEL = 500  # characters
_LABEL_KEYS = ("question", "endpoint", "continues")
# Rare in most text, but a heading that only asks in the same way is about something else.
_ASKING_TERMS = frozenset(
    lexical.terms_of(
        "how what when where which who why do does did can should is are I my we you it the to with"
    )
)
_EXTENSION = re.compile(r"\.\w{1,5}\Z")


class Search:
    """The text holds each group's own text, and after them each group's label."""

    def __init__(self, groups: Sequence[Group], query: str, context: str) -> None:
        self.groups, self.query, self.context = groups, query, context
        self.titles = [_title(group.passage) for group in groups]
        texts = [group.passage.text for group in groups]
        texts += (_label(group.passage, title) for group, title in zip(groups, self.titles, strict=True))
        self.text = "\n\n".join(texts)
        edges = list(itertools.accumulate((len(text) + 2 for text in texts), initial=0))
        self.group_starts, self.label_edges = np.array(edges[: len(groups)]), np.array(edges[len(groups) :])

        members = [(member, owner) for owner, group in enumerate(groups) for member in group.members]
        members.sort(
            key=lambda pair: -pair[0].candidate.rank
        )  # where candidates overlap, the best comes last
        self.candidates = [member.candidate for member, _ in members]
        self.candidate_owners = np.array([owner for _, owner in members])
        self.ranks = np.array([candidate.rank for candidate in self.candidates])
        extents = np.array([(member.ranges[0][0], max(member.ranges[-1][1], 1)) for member, _ in members])
        self.candidate_starts, self.candidate_ends = extents.T + self.group_starts[self.candidate_owners]
        self.bytes = [
            len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
            for text in texts[: len(groups)]
        ]

        self.asked = Hits(self, lexical.terms_of(query))
        earlier = [term for term in lexical.terms_of(context) if term not in self.asked.terms]
        self.said_before = Hits(self, earlier) if earlier else None


class Hits:
    """Where some terms occur. A matrix has a row for each term."""

    def __init__(self, search: Search, terms: Sequence[lexical.Term]) -> None:
        self.terms = terms
        self._positions = lexical.find(terms, search.text) if terms else []
        self.totals = np.array([len(positions) for positions in self._positions])
        self.coverage = lexical.coverage(terms, self.totals[:, None]) if terms else 0.0
        self.names_a_subject = np.array([term not in _ASKING_TERMS for term in terms], bool)
        in_labels = self.counts(search.label_edges[:-1], search.label_edges[1:]) > 0
        self.in_labels = in_labels & self.names_a_subject[:, None]
        starts, ends = search.candidate_starts, search.candidate_ends
        counts = self.counts(starts, ends)
        weights = lexical.rarity(counts)
        counts += self.in_labels[:, search.candidate_owners]
        self.by_candidate = scaled(lexical.bm25(counts, ends - starts, weights))

    def counts(self, starts: Indexes, ends: Indexes) -> Scores:
        return lexical.frequencies(self._positions, starts, ends)


def _title(passage: Passage) -> str:
    """Its title, or else the name of its file."""
    if (title := value_of(passage.metadata, "title")) is not None:
        return str(title)[:_LONGEST_LABEL]
    name = (passage.source or "").replace("\\", "/").rstrip("/").rpartition("/")[2]
    return _EXTENSION.sub("", name[:_LONGEST_LABEL])


def _label(passage: Passage, title: str) -> str:
    """What is known of the whole passage: its title, its section, and a repeated question or table head."""
    named = [value_of(passage.metadata, key) for key in _LABEL_KEYS if key in passage.metadata]
    # A chunk of several sections is labelled "A | B". Neither is true of all its text.
    if " | " in (section := section_of(passage.metadata)):
        section = section.partition(" | ")[0].rpartition(" > ")[0]
    return " | ".join(str(part)[:_LONGEST_LABEL] for part in (title, section, *named, passage.header) if part)
