"""Markdown: sections under headings, and blocks that stay whole. FAQs and API references build on it."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from budget_plugins.splitting.boundaries import paragraph_ends, skip_space, trim_end
from budget_plugins.splitting.outline import Outline, Ranges, Unit
from budget_plugins.splitting.structures.commonmark import Block, read_blocks
from budget_plugins.splitting.structures.front_matter import read_front_matter

LINE_LEVEL = 7  # of a mark that is no heading: below them all


class Mark(NamedTuple):
    """A heading or line that opens a unit. One with a label keeps its deeper headings inside."""

    start: int
    end: int
    level: int
    title: str
    label: Mapping[str, str] = {}
    lead: str = ""


def headings(text: str, blocks: list[Block]) -> list[Mark]:
    return [Mark(b.start, b.end, b.level, b.title) for b in blocks if b.level and b.depth == 0]


def outline(text: str, find_marks: Callable[[str, list[Block]], Iterable[Mark]] = headings) -> Outline:
    metadata, start = read_front_matter(text)
    if skip_space(text, start, len(text)) == len(text):
        start = 0  # with no body to carry it, front matter is the text
    blocks = read_blocks(text, start)
    code = Ranges((b.start, b.end) for b in blocks if b.kind == "CodeBlock")
    whole = [(b.start, b.end) for b in blocks if b.kind in ("CodeBlock", "List", "Item", "Table", "TableRow")]
    table_heads, openings = {}, set()
    for index, block in enumerate(blocks):
        following = blocks[index + 1 : index + 3]
        if block.level:
            whole.append((block.start, block.end))
            openings.add(block.end)
        elif block.kind == "Table" and len(following) == 2 and following[1].kind == "TableRow":
            head_end = text.rfind("\n", block.start, following[1].start) + 1
            table_heads[block.start, block.end] = text[block.start : head_end]
            whole.append((block.start, following[1].end))
    ends = sorted({b.end for b in blocks if b.kind != "TableHead"} - openings)

    def block_ends(text: str, low: int, high: int) -> Iterator[int]:
        in_code = (end for end in paragraph_ends(text, low, high) if code.around(end))
        return iter(
            sorted([*ends[bisect_right(ends, low) : bisect_right(ends, high)], *in_code], reverse=True)
        )

    return Outline(
        _units(text, start, sorted(find_marks(text, blocks), key=lambda mark: mark.start)),
        merges_small_units=find_marks is headings,
        keeps_indentation=True,
        metadata=metadata,
        block_ends=block_ends,
        whole=Ranges(whole),
        line_based=Ranges((b.start, b.end) for b in blocks if b.kind in ("CodeBlock", "Table")),
        table_heads=table_heads,
    )


def _units(text: str, start: int, marks: Iterable[Mark]) -> Iterator[Unit]:
    path: list[Mark] = []
    unit, opener = Unit(start, len(text), body=skip_space(text, start, len(text))), Mark(0, 0, 0, "")
    for mark in marks:
        if opener.label and not mark.label and mark.level > opener.level:
            continue
        # A heading with no text of its own stays with what follows.
        if opener.label or trim_end(text, unit.start, mark.start) > unit.body:
            yield unit._replace(end=mark.start)
            start = mark.start
        if mark.level < LINE_LEVEL:
            path = [*(above for above in path if above.level < mark.level), mark]
        section = " > ".join(heading.title for heading in path if heading.title)
        metadata = {"section": section, **mark.label} if section else mark.label
        unit, opener = (
            Unit(start, len(text), metadata, skip_space(text, mark.end, len(text)), mark.lead),
            mark,
        )
    yield unit
