"""Plain text: paragraphs between blank lines."""

import re

from budget_plugins.structure.blocks import Block, trimmed

_BLANK_LINES = re.compile(r"\n[^\S\n]*+\n\s*+")


def read(text: str, start: int = 0, end: int | None = None) -> list[Block]:
    end = len(text) if end is None else end
    edges = [
        start,
        *(edge for blank in _BLANK_LINES.finditer(text, start, end) for edge in blank.span()),
        end,
    ]
    ranges = (trimmed(text, low, high) for low, high in zip(edges[::2], edges[1::2], strict=True))
    return [Block("paragraph", low, high) for low, high in ranges if low < high]
