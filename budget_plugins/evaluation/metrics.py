"""How retrieved ranges compare with the evidence."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from budget_plugins.core.encodings import without_surrogates
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.passage import Passage
from budget_plugins.core.tokenizer import CountingFunction, Tokenizer
from budget_plugins.evaluation.dataset import Question, Range

_DISTINCTIVE = 60  # characters; a shorter quotation may recur with another meaning


def united(ranges: Iterable[Range]) -> list[Range]:
    runs: list[Range] = []
    for start, end in sorted(ranges):
        if runs and start <= runs[-1][1]:
            runs[-1] = runs[-1][0], max(end, runs[-1][1])
        else:
            runs.append((start, end))
    return runs


def ranges_in(corpus: str | None, passages: Iterable[Passage]) -> list[Range]:
    return [(span.start, span.end) for p in passages if p.document_id == corpus for span in p.spans]


class Meter:
    """Chroma's metrics, in characters or in the tokens of each whole corpus."""

    def __init__(self, corpora: Mapping[str, str], tokenizer: Tokenizer | None) -> None:
        self._tokenizer, self._token_ends = tokenizer, dict[str, Any]()
        if tokenizer is None:
            return
        if isinstance(backend := tokenizer.backend, CountingFunction):
            raise InvalidInputError(
                "unit='tokens' needs to know where tokens end; pass an encoding, a model name or a "
                "Hugging Face tokenizer."
            )
        for name, text in corpora.items():
            self._token_ends[name] = backend.token_ends(without_surrogates(text))

    def scores(self, question: Question, retrieved: Sequence[Passage]) -> dict[str, float]:
        evidence, found = self._evidence(question, ranges_in(question.corpus, retrieved))
        # Overlapping text counts once in `found`, and every time here.
        total = sum(
            self._size(p.document_id or "", ranges_in(p.document_id, [p])) if p.spans else self._count(p.text)
            for p in retrieved
        )
        return {
            "recall": found / evidence,
            "precision": found / total if total else 0.0,
            "iou": found / (evidence + total - found),
            "f1": 2 * found / (evidence + total),
        }

    def precision_omega(self, question: Question, chunks: Sequence[Range], as_published: bool) -> float:
        reach = 1 if as_published else 0
        touching = [
            (start, end)
            for start, end in chunks
            if any(start < high + reach and low < end + reach for low, high in question.evidence)
        ]
        counted = united([*touching, *question.evidence]) if as_published else touching
        total = self._size(question.corpus, counted)
        return self._evidence(question, touching)[1] / total if total else 0.0

    def _evidence(self, question: Question, ranges: list[Range]) -> tuple[int, int]:
        """The size of the evidence, and of its part within the ranges."""
        wanted, held = (united(self._in_units(question.corpus, own)) for own in (question.evidence, ranges))
        found = sum(max(0, min(b, d) - max(a, c)) for a, b in wanted for c, d in held)
        return sum(end - start for start, end in wanted), found

    def _size(self, corpus: str, ranges: Sequence[Range]) -> int:
        return sum(end - start for start, end in self._in_units(corpus, ranges))

    def _count(self, text: str) -> int:
        return self._tokenizer.backend.count(text) if self._tokenizer else len(text)

    def _in_units(self, corpus: str, ranges: Sequence[Range]) -> Sequence[Range]:
        """A range holds every token that it has a character of."""
        if self._tokenizer is None:
            return ranges
        ends = self._token_ends[corpus]
        return [
            (bisect_right(ends, start), max(bisect_right(ends, end), bisect_left(ends, end) + 1))
            for start, end in ranges
        ]


class Evidence:
    """How much of one question's evidence a model would get to read.

    White space does not count, since splitters strip it; and any copy of a long quotation does, since a
    selector keeps only one.
    """

    def __init__(self, question: Question, text: str) -> None:
        self._corpus = question.corpus
        self._parts = []
        for start, end in united(question.evidence):
            quote = text[start:end]
            copies = re.finditer(re.escape(quote), text) if len(quote) >= _DISTINCTIVE else ()
            letters = np.array([not character.isspace() for character in quote])
            self._parts.append(({start, *(copy.start() for copy in copies)}, letters))

    def share_in(self, passages: Iterable[Passage]) -> float:
        ranges, total, missed = ranges_in(self._corpus, passages), 0, 0
        for starts, letters in self._parts:
            missing = letters.copy()
            for at in starts:
                for start, end in ranges:
                    missing[max(0, start - at) : max(0, end - at)] = False
            total, missed = total + int(letters.sum()), missed + int(missing.sum())
        return 1 - missed / total
