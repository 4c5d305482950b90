"""Telling whether a unit only says again what is already kept."""

from collections import defaultdict
from collections.abc import Hashable

from budget_plugins.selection.evidence import Evidence

_SHORTEST_REPEAT = 40  # characters; shorter sentences recur without being duplicates
_STUB_COPIES = 3  # documents that share a line, which makes it boilerplate however short it is


class Repeats:
    """Units are numbered as in the evidence."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        copies = defaultdict(list)
        for index, (start, end) in enumerate(
            zip(evidence.starts.tolist(), evidence.ends.tolist(), strict=True)
        ):
            copies[evidence.search.text[start:end]].append(index)
        self._documents: dict[int, int] = {}  # for each unit that recurs, how many documents have it
        for indexes in (own for own in copies.values() if len(own) > 1):
            groups = (evidence.search.groups[owner] for owner in evidence.owner[indexes].tolist())
            self._documents |= dict.fromkeys(
                indexes, len({group.passage.document_id or group for group in groups})
            )

    def sayings(self, index: int, *, follows_kept: bool = False) -> list[Hashable]:
        """What a unit says, as keys that a repeat of it shares. A row means something only in its table."""
        if index not in self._documents:
            return []
        evidence = self._evidence
        kind, text, group = (
            evidence.kinds[index],
            evidence.text_of(index),
            evidence.search.groups[evidence.owner[index]],
        )
        if kind == "row" or "|" in text or "\t" in text:
            return []
        named = evidence.asked.above[:, index].tobytes()  # under a title that the query names, it is news
        is_statement = kind in ("sentence", "item") and len(text) >= _SHORTEST_REPEAT
        sayings: list[Hashable] = []
        heads = tuple(map(evidence.text_of, evidence.heads_of(index)))
        if is_statement:
            sayings.append((text, named, heads[-1:], group.passage.header))
        elif kind == "sentence" and heads and evidence.under[index] == index - 1:  # a short answer
            sayings.append((text, heads[-1], group.passage.document_id or group))
        is_stub = self._documents[index] >= _STUB_COPIES and len(group.units) > 1
        if is_stub and (is_statement or not follows_kept):
            sayings.append((text, named))
        return sayings
