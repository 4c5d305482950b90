"""Keeping a cut passage from reading as something else, or from heading the passage after it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace

from budget_plugins.core.passage import GAP, Passage, Range
from budget_plugins.selection.bonds import is_qualified, with_heads
from budget_plugins.selection.merging import Group
from budget_plugins.selection.units import NOTHING, Unit, heads_of

RULE = "---"


def missing_heads(group: Group, ranges: Sequence[Range]) -> list[Range]:
    """What the text after each gap stands under, where that was left out."""
    if len(ranges) < 2 or not (units := group.units):
        return []
    missing = []
    for start, _ in ranges[1:]:
        for head in with_heads(units, [units[_unit_at(units, start)].under]):
            low, high = units[head][:2]
            before = bisect_right(ranges, low, key=lambda own: own[0]) - 1
            if before < 0 or ranges[before][1] <= low:
                missing.append((low, high))
    return missing


def cut_marks(header: str, group: Group, ranges: Sequence[Range], has_frame: bool) -> tuple[str, str]:
    """Marks for a start that would pass for the passage's own, and for an end that lacks its exception."""
    text, units, start, end = group.passage.text, group.units, ranges[0][0], ranges[-1][1]
    if not units:
        return "", ""
    first, last = units[_unit_at(units, start)], bisect_left(units, end, key=lambda unit: unit.start) - 1
    # Under no header, a whole sentence or block claims to be no more than it is.
    stands_alone = first.kind in ("sentence", "block", "table_head", "opening") and start <= first.start
    is_cut = start > units[0].start and not header.rstrip().endswith(GAP)
    before = ""
    if is_cut and first.kind != "heading" and (has_frame or not stands_alone):
        ends_table = header.rstrip().endswith("|") and first.kind != "row"
        before = GAP + ("\n\n" if ends_table else " " if first.kind in ("sentence", "part") else "\n")
    return before, f" {GAP}" if last >= 0 and is_qualified(text, units, last) else ""


def would_head(
    above: Group, its_ranges: Sequence[Range], below: Group, their_ranges: Sequence[Range]
) -> bool:
    """Whether the passage below would seem to stand under a heading or a table head of the one above."""
    if not above.units or not below.units:
        return False
    last = max(0, bisect_left(above.units, its_ranges[-1][1], key=lambda unit: unit.start) - 1)
    first = below.units[_unit_at(below.units, their_ranges[0][0])]
    if above.units[last].kind == first.kind == "row":
        return True
    if above.units[last].under == NOTHING and above.units[last].kind != "heading":
        return False
    levels = [above.units[index].level for index in (last, *heads_of(above.units, last))]
    outermost = min(filter(None, levels), default=0)
    return bool(outermost) and not 0 < first.level <= outermost


def closed(passage: Passage) -> Passage:
    return (
        passage if passage.footer.endswith(RULE) else replace(passage, footer=f"{passage.footer}\n\n{RULE}")
    )


def _unit_at(units: Sequence[Unit], position: int) -> int:
    """The place of the unit that holds this position, or of the next one."""
    return min(bisect_right(units, position, key=lambda unit: unit.end), len(units) - 1)
