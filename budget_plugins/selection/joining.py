"""Joining chunks that `merge` leaves apart, where an excerpt needs to see them as one text."""

import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from budget_plugins.core.documents import record_of
from budget_plugins.core.metadata import value_of
from budget_plugins.core.passage import Passage, Span
from budget_plugins.selection.merging import Group, Member, can_merge

_SHORTEST_OVERLAP = 20  # characters
_MOST_TRIES = 64  # places where a text that repeats itself may overlap
_MOST_COMPARED = 128  # of the best groups that have no offsets, since each is compared with all
_LONGEST_BREAK = 4  # characters of white space that a splitter strips between two lines
_HEADING = re.compile(r"#{1,6} ")


class _Link(NamedTuple):
    following: Group
    overlap: int  # characters at the start of the following text that repeat the end of this one
    joiner: str = ""


def joined(groups: Sequence[Group]) -> list[Group]:
    """Join chunks whose texts overlap, and those cut inside a table or just after a heading."""
    by_record: defaultdict[Hashable, list[Group]] = defaultdict(list)
    for group in groups:
        if not (group.passage.rewritten or any(member.candidate.pinned for member in group.members)):
            by_record[group.passage.source, record_of(group.passage)].append(group)
    links: dict[Group, _Link] = {}
    for own in by_record.values():
        if len(own) > 1:
            links.update(itertools.chain(_overlapping(own), _cut_apart(own)))
    followers, used, result = {link.following for link in links.values()}, set[Group](), []
    for group in sorted(groups, key=followers.__contains__):  # a chain is entered at its start
        if group not in used:
            used.add(group)
            chain = [_Link(group, 0)]
            while (link := links.get(chain[-1].following)) and link.following not in used:
                used.add(link.following)
                chain.append(link)
            result.append(_as_one(chain) if len(chain) > 1 else group)
    return sorted(result, key=lambda group: group.members[0].candidate.rank)


def _overlapping(groups: list[Group]) -> Iterator[tuple[Group, _Link]]:
    loose = [group for group in groups if not can_merge(group.passage)][:_MOST_COMPARED]
    for group in loose:
        for other in loose:
            overlap = 0 if other is group else _overlap(group.passage.text, other.passage.text)
            if overlap and _may_continue(group.passage, other.passage, overlap):
                yield group, _Link(other, overlap)
                break


def _overlap(first: str, second: str) -> int:
    """The length of the longest end of the first text that the second begins with, or 0."""
    tail, end = first[-_SHORTEST_OVERLAP:], len(first)
    for _ in range(_MOST_TRIES if len(tail) == _SHORTEST_OVERLAP else 0):
        if (start := second.rfind(tail, 0, end)) < 0:
            break
        if first.endswith(second[: start + len(tail)]):
            return start + len(tail)
        end = start + len(tail) - 1
    return 0


def _may_continue(first: Passage, second: Passage, overlap: int) -> bool:
    """The same words under another header, or at other offsets, are another text."""
    if first.header != second.header or bool(first.spans) != bool(second.spans):
        return False
    repeated = second.locate(0, overlap)
    return not first.spans or (bool(repeated) and repeated[-1].end == first.end)


def _cut_apart(groups: list[Group]) -> Iterator[tuple[Group, _Link]]:
    placed = [group for group in groups if group.passage.document_id and group.passage.spans]
    for group, other in itertools.pairwise(sorted(placed, key=lambda group: group.passage.spans[0].start)):
        first, second = group.passage, other.passage
        distance = second.spans[0].start - first.spans[-1].end
        if not 0 < distance <= _LONGEST_BREAK or second.header or value_of(second.metadata, "continues"):
            continue
        if distance <= 2 and first.text.endswith("|") and second.text.startswith("|"):
            yield group, _Link(other, 0, "\n")
        elif _HEADING.match(first.text, first.text.rfind("\n") + 1):
            yield group, _Link(other, 0, "\n\n")


def _as_one(chain: list[_Link]) -> Group:
    parts, spans, members, length = list[str](), list[Span](), list[Member](), 0
    for group, overlap, joiner in chain:
        text, shift = group.passage.text, length + len(joiner) - overlap
        parts += [joiner, text[overlap:]]
        spans += (
            span._replace(offset=span.offset + shift) for span in group.passage.locate(overlap, len(text))
        )
        for member in group.members:
            members.append(member._replace(ranges=tuple((a + shift, b + shift) for a, b in member.ranges)))
        length = shift + len(text)
    members.sort(key=lambda member: member.candidate.rank)
    return Group(replace(members[0].candidate.passage, text="".join(parts), spans=tuple(spans)), members)
