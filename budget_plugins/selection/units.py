"""The units that an excerpt keeps or leaves whole: sentences, table rows and blocks of code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from budget_plugins.core.passage import Passage
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.selection.merging import GAP, Range
from budget_plugins.structure.boundaries import (
    Finder,
    every_sentence_end,
    last_grapheme_end,
    line_ends,
    paragraph_ends,
    skip_space,
    trim_end,
    word_ends,
)

COMPACT_TABLE = '{"columns":'
_LONGEST_SENTENCE, _LONGEST_BLOCK = 600, 2400  # in bytes, which follow tokens across scripts
_DEEPEST_INDENT = 64

_FENCED_OR_TABLE = re.compile(
    r"^[ \t]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*+$(?s:.*?)(?:^[ \t]*+(?P=fence)[`~]*+[ \t\r]*+$|\Z)"
    r"|(?P<head>^[^\n|]*+\|.*+\n(?=[^\n]*-)(?=[^\n]*\|)[-:| \t]++\r?$)(?:\n[^\n|]*+\|.*+)*+"
    rf"|(?P<json>^{re.escape(COMPACT_TABLE)}.*+)",
    re.MULTILINE,
)
_CODE_LINE = re.compile(
    r"^[ \t]*+(?:(?:def|class|import|from \S+ import|return|raise|func|fn|const|let|var|#include)\b"
    r"|(?<=  )#|//|self\."
    r"|[\w.\[\]]++ ?[-+:]?= |[\w.]++\("
    r"|(?:if|elif|else|for|while|try|except|with)\b.*:\r?$|.*[;{}]\r?$)",
    re.MULTILINE,
)
_CODE_EXTENSIONS = (
    ".py",
    ".js",
    ".ts",
    ".tsx",
    ".java",
    ".c",
    ".h",
    ".cc",
    ".cpp",
    ".cs",
    ".go",
    ".rs",
    ".rb",
)
_DEFINITION = re.compile(r"\n[ \t\r]*+(?=\n(?:\S|[ \t]++(?:@|def |async |fn |pub |public |private |/\*\*)))")
# A line break parts two units, unless it only wraps a sentence: a long line whose next goes on in words.
_UNIT_BREAK = re.compile(r"\n(?:(?=[ \t]*+(?:[\r\n|#>=•]|[-*+] |\d{1,3}[.)] ))|(?<![^\n|]{49}\n))")
_CLAUSE_END = re.compile(r"[,;:，；：、](?!\d)")
_LEANS = re.compile(
    r"[\"“(]?(?:(?:He|She|It|They|His|Her|Its|Their|This|These|That|Those|Such|However|Therefore|Thus"
    r"|Otherwise|Instead|Er|Sie|Es|Dies(?:e[mnrs]?)?|Seine?|Ihre?|Daher|Deshalb|Dabei|Ils?|Elles?"
    r"|Cela|Cette|Ces|Él|Ella|Ellos|Est[aeo]|Он[аио]?|Это|Его|Её|Их|Hij|Zij|Dit|Deze|Ele|Ela|Isso|Questo)\b"
    r"|[他她它这這该該此其]|因此|それ|その|これ|この|彼)"
)


class Unit(NamedTuple):
    start: int
    end: int
    needs: int = 0  # how many units back the one stands that it cannot be read without
    is_prose: bool = True


class Room(NamedTuple):
    """The most tokens that one unit may have."""

    tokens: int
    tokenizer: Tokenizer

    def holds(self, text: str, start: int, end: int, most_bytes: int) -> bool:
        size = end - start if text.isascii() else len(text[start:end].encode("utf-8", "replace"))
        return size <= most_bytes and (
            size <= self.tokens or self.tokenizer.count(text[start:end]) <= self.tokens
        )


def units_of(passage: Passage, room: Room | None) -> list[Unit]:
    """Cut a passage. What is very long or more than `room` holds is divided; with None, no sentence is."""
    text, units = passage.text, list[Unit]()
    if not text.strip():  # a picture, or a node that is all metadata
        return [Unit(0, len(text), is_prose=False)]
    may_have_blocks = any(map(text.__contains__, ("-|", "- |", ":|", ": |", "``", "~~", COMPACT_TABLE)))
    for low, high in _stretches(passage):
        is_code = (passage.source or "").lower().endswith(_CODE_EXTENSIONS) or _is_code(text, low, high)
        for block in _FENCED_OR_TABLE.finditer(text, low, high) if may_have_blocks and not is_code else ():
            units += _sentences(text, low, block.start(), room)
            if block["head"]:
                rows = _between(text, block.end("head"), block.end(), line_ends)
                units.append(Unit(block.start(), trim_end(text, low, block.end("head")), is_prose=False))
                units += (Unit(*row, back, False) for back, row in enumerate(rows, 1))
            elif block["json"]:
                units.append(Unit(*block.span(), is_prose=False))
            else:
                units += _code(text, *block.span(), room)
            low = block.end()
        units += _code(text, low, high, room) if is_code else _sentences(text, low, high, room)
    return units


def _stretches(passage: Passage) -> list[Range]:
    """The text between the gap markers of an earlier selection."""
    if passage.spans and not passage.rewritten:
        return [(offset, offset + end - start) for start, end, offset in passage.spans]
    gaps = [edge for gap in re.finditer(rf"\s{re.escape(GAP)}\s", passage.text) for edge in gap.span()]
    edges = [0, *gaps, len(passage.text)]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _is_code(text: str, low: int, high: int) -> bool:
    lines = text.count("\n", low, high) + 1
    if lines < 3 or (high - low) / lines > 100 or text.find("```", low, high) >= 0:
        return False
    indents = text.count("\n  ", low, high) + text.count("\n\t", low, high)
    if not indents and all(text.find(sign, low, high) < 0 for sign in (" = ", ";\n", "import ", "\r")):
        return False
    indented = text.count("\n    ", low, high) + text.count("\n\t", low, high) >= lines / 2
    return len(_CODE_LINE.findall(text, low, high)) >= (1 if indented else max(2, lines / 6))


def _sentences(text: str, low: int, high: int, room: Room | None) -> list[Unit]:
    cuts = every_sentence_end(text, low, high)
    if breaks := [match.start() for match in _UNIT_BREAK.finditer(text, low, high)]:
        cuts = sorted(cuts + breaks)
    units: list[Unit] = []
    for start, end in _trimmed(text, low, cuts, high):
        leans = _LEANS.match(text, start) is not None and bool(units)
        if room is None or room.holds(text, start, end, _LONGEST_SENTENCE):
            units.append(Unit(start, end, leans))
        else:
            most = min(2 * room.tokens, _LONGEST_SENTENCE)
            parts = _divided(text, start, end, most, (line_ends, _clause_ends, word_ends))
            units += (Unit(a, b, leans and a == start) for a, b in parts)
    return units


def _code(text: str, low: int, high: int, room: Room | None) -> Iterator[Unit]:
    is_fenced = text[low:high].lstrip().startswith(("```", "~~~"))
    cuts = [] if is_fenced else [match.start() for match in _DEFINITION.finditer(text, low, high)]
    for block in _trimmed(text, low, cuts, high):
        for start, end in _code_parts(text, *block, room):
            before = text[max(low, start - _DEEPEST_INDENT) : start].rpartition("\n")[2]
            yield Unit(start if before.strip() else start - len(before), end, is_prose=False)


def _code_parts(text: str, start: int, end: int, room: Room | None) -> Iterator[Range]:
    """The block whole if it can be; else its paragraphs, then their lines, then pieces of an endless line."""
    if room and room.holds(text, start, end, _LONGEST_BLOCK):
        yield start, end
        return
    for finder in (paragraph_ends, line_ends):
        if len(parts := _between(text, start, end, finder)) > 1:
            yield from (piece for part in parts for piece in _code_parts(text, *part, room))
            return
    yield from (
        _divided(text, start, end, min(2 * room.tokens, _LONGEST_SENTENCE), (word_ends,))
        if room
        else [(start, end)]
    )


def _between(text: str, low: int, high: int, finder: Finder) -> list[Range]:
    return _trimmed(text, low, sorted(finder(text, low, high)), high)


def _trimmed(text: str, low: int, cuts: list[int], high: int) -> list[Range]:
    ranges = []
    for end in (*cuts, high):
        if piece := text[low:end].lstrip():
            ranges.append((start := end - len(piece), start + len(piece.rstrip())))
        low = end
    return ranges


def _clause_ends(text: str, low: int, high: int) -> Iterator[int]:
    return reversed([match.end() for match in _CLAUSE_END.finditer(text, low, high)])


def _divided(
    text: str, start: int, end: int, most_bytes: int, finders: tuple[Finder, ...]
) -> Iterator[Range]:
    while start < end:
        fitting = (
            text[start : start + most_bytes].encode("utf-8", "replace")[:most_bytes].decode(errors="ignore")
        )
        cut = reach = min(end, start + max(1, len(fitting)))
        if reach < end:
            near = start + (reach - start) // 3
            cut = next((at for finder in finders for at in finder(text, near, reach)), 0)
            cut = cut or (at if (at := last_grapheme_end(text, start, reach)) > start else reach)
        yield start, trim_end(text, start, cut)
        start = skip_space(text, cut, end)
