"""Cutting a stretch of text into sentences, lines or pieces of a size, with no white space at their ends."""

import re
from collections.abc import Iterator

from budget_plugins.core.passage import GAP, Range
from budget_plugins.structure.boundaries import (
    every_sentence_end,
    last_grapheme_end,
    line_ends,
    skip_space,
    trim_end,
    word_ends,
)

# A line break ends a sentence before a list item or the like, or if the line is too short to have wrapped.
_SENTENCE_BREAK = re.compile(
    r"\n(?:(?=[ \t]*+(?:[\r\n|#>=•]|[-*+] |[1-9]\d{0,2}[.)] ))|(?<![^\n|]{49}\n)"
    # A short line goes on after a hyphen, and in a narrow column, where the next starts with a small letter.
    r"(?<!\w[-\xad]\n)(?<!\w-\r\n)(?!(?:(?<=[a-z,`]\n)|(?<=[a-z,`]\r\n))[ \t]*+(?:`|[a-z]++[ ,.])(?!.*\|)))"
)
_CLAUSE_END = re.compile(r"[,;:，；：、](?!\d)")
_GAP_MARKER = re.compile(rf"(?<!\S){re.escape(GAP)}(?!\S)")


def sentences_of(text: str, start: int, end: int) -> list[Range]:
    cuts = every_sentence_end(text, start, end)
    if breaks := [match.start() for match in _SENTENCE_BREAK.finditer(text, start, end)]:
        cuts = sorted(cuts + breaks)
    return _between(text, start, cuts, end)


def lines_of(text: str, start: int, end: int) -> list[Range]:
    return _between(text, start, sorted(line_ends(text, start, end)), end)


def without_gaps(text: str, start: int, end: int) -> list[Range]:
    """The parts of a range between the gap markers of an earlier selection."""
    markers = [marker.span() for marker in _GAP_MARKER.finditer(text, start, end)]
    if not markers:
        return [(start, end)]
    pieces = _between(text, start, [edge for marker in markers for edge in marker], end)
    return [piece for piece in pieces if piece not in markers]


def divided(text: str, start: int, end: int, most_bytes: int) -> Iterator[Range]:
    """Pieces that end at a line, a clause or a word where one is near."""
    while start < end:
        encoded = text[start : start + most_bytes].encode("utf-8", "replace")
        cut = furthest = min(end, start + max(1, len(encoded[:most_bytes].decode(errors="ignore"))))
        if furthest < end:
            nearest = start + (furthest - start) // 3
            finders = line_ends, _clause_ends, word_ends
            cut = next((at for finder in finders for at in finder(text, nearest, furthest)), 0)
            cut = cut or last_grapheme_end(text, start, furthest)
            cut = cut if cut > start else furthest
        if (trimmed_end := trim_end(text, start, cut)) > start:
            yield start, trimmed_end
        start = skip_space(text, cut, end)


def _between(text: str, start: int, cuts: list[int], end: int) -> list[Range]:
    ranges = []
    for cut in (*cuts, end):
        if piece := text[start:cut].lstrip():
            first = cut - len(piece)
            ranges.append((first, first + len(piece.rstrip())))
        start = cut
    return ranges


def _clause_ends(text: str, low: int, high: int) -> Iterator[int]:
    return reversed([match.end() for match in _CLAUSE_END.finditer(text, low, high)])
