"""Telling whether a unit only says again what is already kept."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from budget_plugins.selection.evidence import Evidence

_SHORTEST_REPEAT = 40  # characters; shorter sentences recur without being duplicates
_STUB_COPIES = 3  # documents that share a line, which makes it boilerplate however short it is


class Repeats:
    """Units are numbered as in the evidence."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        search, owners = evidence.search, evidence.owner.tolist()
        ranges = zip(evidence.starts.tolist(), evidence.ends.tolist(), strict=True)
        texts = [search.text[start:end] for start, end in ranges]
        counts = Counter(texts)
        recurring = [index for index, text in enumerate(texts) if counts[text] > 1]
        holders = defaultdict(set)
        for index in recurring:
            group = search.groups[owners[index]]
            holders[texts[index]].add(group.passage.document_id or group)
        # For each unit that recurs, how many documents have it.
        self.recurring = {index: len(holders[texts[index]]) for index in recurring}

    def sayings(self, index: int, *, follows_kept: bool = False) -> list[Hashable]:
        """What a unit says, as keys that a repeat of it shares. A row means something only in its table."""
        if index not in self.recurring:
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
        is_stub = self.recurring[index] >= _STUB_COPIES and len(group.units) > 1
        if is_stub and (is_statement or not follows_kept):
            sayings.append((text, named))
        return sayings
