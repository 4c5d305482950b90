"""Saying what became of each candidate."""

from collections.abc import Mapping, Sequence

from budget_plugins.core.report import Cause, Entry, Status
from budget_plugins.selection.draft import Draft, shared
from budget_plugins.selection.merging import Group, Member, Range
from budget_plugins.selection.ranking import Candidate

_Fate = tuple[Status, str, tuple[Range, ...]]


def entries_for(
    candidates: Sequence[Candidate], result: Draft, rewrites: Mapping[Group, str], given: int
) -> tuple[Entry, ...]:
    """Candidates from position `given` on were fetched by widening."""
    fates: dict[Candidate, _Fate] = {}
    for group, kept in result.ranges.items():
        present = [member for member in group.members if shared(member.ranges, kept)] or group.members
        for member in present:
            fates[member.candidate] = _fate(group, member, kept, len(present) > 1, rewrites.get(group))
    entries = []
    for candidate in candidates:
        status, reason, ranges = fates.get(candidate) or (
            "dropped",
            candidate.excluded or "over the budget",
            (),
        )
        section = "passages" if candidate.position < given else "widened"
        passage = candidate.passage
        entry = Entry(section, candidate.position, status, reason, passage.id, passage.source, ranges)
        causes: dict[Status, Cause] = {
            "dropped": candidate.cause,
            "shortened": "no_room",
            "rewritten": "no_room",
        }
        entries.append(entry.because(causes.get(status, "required" if candidate.pinned else "fits")))
    return tuple(entries)


def _fate(group: Group, member: Member, kept: list[Range], is_merged: bool, rewrite: str | None) -> _Fate:
    passage, text = member.candidate.passage, group.passage.text
    edges = [
        edge for own in member.ranges for part in ([own[0]], *shared([own], kept), [own[1]]) for edge in part
    ]
    is_whole = not any(text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    if rewrite:
        return "rewritten", rewrite + ("" if is_whole else ", then shortened"), ((0, len(passage.text)),)
    offsets = [span.offset for span in passage.spans] if len(group.members) > 1 else [0]
    ranges = tuple(
        (low - start + offset, high - start + offset)
        for (start, end), offset in zip(member.ranges, offsets, strict=True)
        for low, high in shared([(start, end)], kept)
    )
    if not is_whole:
        return "shortened", "the rest is over the budget or repeats kept text", ranges
    if is_merged:
        return "merged", "overlaps another passage of its document", ranges
    return "kept", "pinned" if member.candidate.pinned else "fits", ranges
