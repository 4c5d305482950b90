"""Markdown: sections under headings, and blocks that stay whole. FAQs and API references build on it."""

import itertools
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from budget_plugins.splitting.outline import Outline, Ranges, Unit
from budget_plugins.structure.blocks import Block
from budget_plugins.structure.boundaries import paragraph_ends, skip_space, with_plain_lines
from budget_plugins.structure.front_matter import read_front_matter
from budget_plugins.structure.markdown import read

LINE_LEVEL = 7  # of a mark that is no heading: below them all
_WHOLE = ("code", "list", "item", "table", "row", "math")
_LONGEST_TITLE = 300  # a paragraph above `---` is a heading too, and every section below would repeat it
_DEEPEST = 24  # blocks further in are not kept whole, so that a look-up stays short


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
    text = with_plain_lines(text)
    blocks = read(text, start)
    code = Ranges((b.start, b.end) for b in blocks if b.kind == "code")
    runs = _heading_runs(text, blocks)
    whole = [*runs, *((b.start, b.end) for b in blocks if b.kind in _WHOLE and b.depth < _DEEPEST)]
    table_heads = {}
    for table, row in zip(blocks, blocks[2:], strict=False):
        if table.kind == "table" and row.kind == "row":
            head_end = text.rfind("\n", table.start, row.start) + 1
            table_heads[table.start, table.end] = text[table.start : head_end]
            whole.append((table.start, row.end))
    ends = sorted({b.end for b in blocks if b.kind != "table_head"} - {b.end for b in blocks if b.level})

    def block_ends(text: str, low: int, high: int) -> Iterator[int]:
        in_code = (end for end in paragraph_ends(text, low, high) if code.around(end))
        return iter(
            sorted([*ends[bisect_right(ends, low) : bisect_right(ends, high)], *in_code], reverse=True)
        )

    return Outline(
        _units(text, start, sorted(find_marks(text, blocks), key=lambda mark: mark.start)),
        join=_join if find_marks is headings else None,
        keeps_indentation=True,
        metadata=metadata,
        block_ends=block_ends,
        whole=Ranges(whole),
        headings=Ranges(runs),
        line_based=Ranges((b.start, b.end) for b in blocks if b.kind in ("code", "table")),
        table_heads=table_heads,
    )


def _heading_runs(text: str, blocks: list[Block]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for heading in (block for block in blocks if block.level and block.depth == 0):
        start = runs.pop()[0] if runs and runs[-1][1] == heading.start else heading.start
        runs.append((start, skip_space(text, heading.end, len(text))))
    return runs


def _units(text: str, start: int, marks: list[Mark]) -> Iterator[Unit]:
    bodies = [skip_space(text, mark.end, len(text)) for mark in marks]
    opens = [bool(mark.label) for mark in marks]  # a label, or a heading directly above one
    for index in reversed(range(len(marks) - 1)):
        opens[index] |= opens[index + 1] and bodies[index] >= marks[index + 1].start
    path: list[Mark] = []
    unit, opener = Unit(start, len(text), body=skip_space(text, start, len(text))), Mark(0, 0, 0, "")
    for mark, body, opens_unit in zip(marks, bodies, opens, strict=True):
        if opener.label and not opens_unit and mark.level > opener.level:
            continue
        # A heading with no text of its own stays with what follows.
        if opener.label or mark.start > unit.body:
            yield unit._replace(end=mark.start)
            start = mark.start
        if mark.level < LINE_LEVEL:
            path = [*(above for above in path if above.level < mark.level), mark]
        paths = (tuple(_short(heading.title) for heading in path if heading.title),)
        unit, opener = Unit(start, len(text), {**_section(paths), **mark.label}, body, mark.lead, paths), mark
    yield unit


def _short(title: str) -> str:
    return title if len(title) <= _LONGEST_TITLE else title[:_LONGEST_TITLE] + "…"


def _join(first: Unit, second: Unit) -> Unit:
    paths = first.paths + second.paths
    return first._replace(end=second.end, metadata=_section(paths), paths=paths)


def _section(paths: tuple[tuple[str, ...], ...]) -> dict[str, str]:
    """The titles that stand above all these sections; if there are none, the top title of each."""
    levels = itertools.takewhile(lambda titles: len(set(titles)) == 1, zip(*paths, strict=False))
    shared = " > ".join(titles[0] for titles in levels)
    section = shared or " | ".join(dict.fromkeys(path[0] for path in paths if path))
    return {"section": section} if section else {}
