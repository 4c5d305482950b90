"""Where in the corpora another tool's chunks come from.

Our own passages carry their ranges. Other splitters give none, or wrong ones, so theirs are searched for.
"""

import functools
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PureWindowsPath

from budget_plugins.core.passage import Passage, Span, default_document_id

_LONGEST_BLANK = 1000  # white space between two chunks


def slices_back(passage: Passage, text: str) -> bool:
    if passage.rewritten:
        return bool(passage.spans) and passage.spans[-1].end <= len(text)
    return bool(passage.spans) and all(
        text[start:end] == passage.text[offset : offset + end - start] for start, end, offset in passage.spans
    )


class Locator:
    def __init__(self, corpora: Mapping[str, str]) -> None:
        self._corpora = corpora
        # Documents that share a source are named "rows.csv", "rows.csv#2"; their chunks name only the first.
        self._namesakes: dict[str, list[str]] = {}
        for name in corpora:
            first, _, number = name.rpartition("#")
            if number.isdigit() and first in corpora:
                self._namesakes.setdefault(first, [first]).append(name)
        self._squeezed = functools.cache(lambda name: _squeeze(corpora[name]))

    def place(self, passage: Passage, corpus: str | None = None, after: Passage | None = None) -> Passage:
        """The passage with a corpus's name as its `document_id` and true spans, or with no spans.

        Repeated text is taken for its first copy that lies beyond `after`, the chunk before it.
        """
        names = [corpus] if corpus else self._named_by(passage) or list(self._corpora)
        before = {after.document_id: after} if after else {}
        names.sort(key=lambda name: name not in before)
        for name in names:
            if slices_back(passage, self._corpora[name]):
                return replace(passage, document_id=name)
        for name in names if passage.text.strip() else ():
            for start, end in self._copies(passage.text, name, before.get(name)):
                text = self._corpora[name][start:end]
                spans = (Span(start, end, 0),)
                return replace(passage, text=text, document_id=name, spans=spans, rewritten=False)
        return replace(passage, spans=())

    def _named_by(self, passage: Passage) -> list[str]:
        path = PureWindowsPath(passage.source or "")
        page = default_document_id(passage.source, passage.metadata)
        spellings = (passage.document_id, page, passage.source, path.name, path.stem)
        name = next((name for name in spellings if name and name in self._corpora), None)
        return list(self._namesakes.get(name, [name])) if name else []

    def _copies(self, words: str, name: str, after: Passage | None) -> Iterator[tuple[int, int]]:
        """Matches from the likeliest: after the last chunk, overlapping it, then anywhere."""
        text = self._corpora[name]
        low, high = (after.spans[0].start, after.spans[-1].end) if after and after.spans else (-1, 0)
        following = text.find(words, high, high + len(words) + _LONGEST_BLANK)
        if following >= 0 and not text[high:following].strip():
            yield following, following + len(words)
        for origin in (max(low + 1, high - len(words) + 1), 0):
            if (start := text.find(words, origin)) >= 0:
                yield start, start + len(words)
            # Some splitters join lines again with white space of their own.
            (letters, positions), wanted = self._squeezed(name), "".join(words.split())
            if (start := letters.find(wanted, bisect_left(positions, origin))) >= 0:
                yield positions[start], positions[start + len(wanted) - 1] + 1


def _squeeze(text: str) -> tuple[str, list[int]]:
    return "".join(text.split()), [i for i, character in enumerate(text) if not character.isspace()]
