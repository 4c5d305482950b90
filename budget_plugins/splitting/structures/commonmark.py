"""The blocks of a Markdown text, as character ranges, from pyromark."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from budget_plugins.core.encodings import without_surrogates
from budget_plugins.structure.boundaries import skip_space, trim_end

_BLOCKS = {"Paragraph", "Heading", "CodeBlock", "HtmlBlock", "BlockQuote", "List", "Item"}
_BLOCKS |= {"Table", "TableHead", "TableRow"}
_LONE_CARRIAGE_RETURN = re.compile(r"\r(?!\n)")
_WINDOW = 1 << 19  # characters parsed at a time: pyromark's events take many times the room of their text
_LIKELY_NEW_BLOCK = re.compile(r"\n\r?\n[^\s\d*+>-].*+\n")


class Block(NamedTuple):
    kind: str
    start: int
    end: int
    depth: int  # how many blocks are around it
    level: int = 0  # of a heading
    title: str = ""


def read_blocks(text: str, start: int = 0) -> list[Block]:
    """The blocks from `start` on, in the order in which they open."""
    start += text.startswith("\ufeff", start)
    blocks: list[Block] = []
    window = _WINDOW
    while edge := _LIKELY_NEW_BLOCK.search(text, start + window):
        found = _parse(text, start, edge.end())
        # Only the last outermost block can go on past the window, so the next window opens with it.
        last = max((index for index, block in enumerate(found) if block.depth == 0), default=0)
        if last and (line := text.rfind("\n", found[last - 1].start, found[last].start) + 1):
            blocks += found[:last]
            start, window = line, _WINDOW
        else:
            window *= 4
    return blocks + _parse(text, start, len(text))


def with_plain_lines(text: str) -> str:
    """Text of the same length in which every line follows a line feed, or nothing."""
    return _LONE_CARRIAGE_RETURN.sub("\n", "\n" + text[1:] if text.startswith("\ufeff") else text)


def _parse(text: str, start: int, end: int) -> list[Block]:
    import pyromark

    body = _LONE_CARRIAGE_RETURN.sub("\n", without_surrogates(text[start:end]))
    to_character = _character_positions(body)
    blocks: list[Block] = []
    title: list[str] | None = None
    depth = 0
    events: Any = pyromark.events_with_range(body, options=pyromark.Options.ENABLE_TABLES)
    for event, where in events:
        name, detail = _named(event)
        if name in ("Start", "End"):
            kind, attributes = _named(detail)
            if kind not in _BLOCKS:
                continue
            if name == "Start":
                low, high = start + to_character(where["start"]), start + to_character(where["end"])
                level = int(attributes["level"][1]) if kind == "Heading" else 0
                blocks.append(
                    Block(kind, skip_space(text, low, high), trim_end(text, low, high), depth, level)
                )
                title = [] if level else None
            elif title is not None:
                blocks[-1], title = blocks[-1]._replace(title=" ".join("".join(title).split())), None
            depth += 1 if name == "Start" else -1
        elif title is not None and name in ("Text", "Code", "SoftBreak", "HardBreak"):
            title.append(detail or " ")
    return blocks


def lines_matching(
    pattern: re.Pattern[str], text: str, blocks: list[Block], *kinds: str
) -> Iterator[re.Match[str]]:
    """The matches of a multi-line pattern inside the outermost blocks of these kinds."""
    for block in blocks:
        if block.depth == 0 and block.kind in kinds:
            yield from pattern.finditer(text, text.rfind("\n", 0, block.start) + 1, block.end)


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


def _character_positions(text: str) -> Callable[[int], int]:
    """pyromark counts bytes."""
    if text.isascii():
        return lambda position: position
    import numpy as np

    continuations = np.flatnonzero(np.frombuffer(text.encode(), "uint8") & 0xC0 == 0x80)
    return lambda position: position - int(continuations.searchsorted(position))
