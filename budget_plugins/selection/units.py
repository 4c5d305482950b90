"""The units that an excerpt keeps or leaves whole: sentences, table rows and blocks of code."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from budget_plugins.core.passage import Passage
from budget_plugins.selection.merging import GAP, Range
from budget_plugins.splitting.boundaries import (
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


def units_of(passage: Passage, most_bytes: int | None) -> list[Unit]:
    """Cut a passage. Units longer than `most_bytes` are divided; with None, sentences never are."""
    text, units = passage.text, list[Unit]()
    for low, high in _stretches(passage):
        is_code = (passage.source or "").lower().endswith(_CODE_EXTENSIONS) or _is_code(text, low, high)
        has_blocks = not is_code and any(
            text.find(mark, low, high) >= 0 for mark in ("-|", "- |", ":|", ": |", "``", "~~", COMPACT_TABLE)
        )
        for block in _FENCED_OR_TABLE.finditer(text, low, high) if has_blocks else ():
            units += _sentences(text, low, block.start(), most_bytes)
            if block["head"]:
                rows = _between(text, block.end("head"), block.end(), line_ends)
                units.append(Unit(block.start(), trim_end(text, low, block.end("head")), is_prose=False))
                units += (Unit(*row, back, False) for back, row in enumerate(rows, 1))
            elif block["json"]:
                units.append(Unit(*block.span(), is_prose=False))
            else:
                units += _code(text, *block.span(), most_bytes)
            low = block.end()
        units += _code(text, low, high, most_bytes) if is_code else _sentences(text, low, high, most_bytes)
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
    indented = text.count("\n    ", low, high) + text.count("\n\t", low, high) >= lines / 2
    return len(_CODE_LINE.findall(text, low, high)) >= (1 if indented else max(2, lines / 6))


def _sentences(text: str, low: int, high: int, most_bytes: int | None) -> list[Unit]:
    cuts = every_sentence_end(text, low, high)
    if breaks := [match.start() for match in _UNIT_BREAK.finditer(text, low, high)]:
        cuts = sorted(cuts + breaks)
    most = min(most_bytes, _LONGEST_SENTENCE) if most_bytes else None
    units: list[Unit] = []
    for start, end in _trimmed(text, low, cuts, high):
        leans = bool(units) and _LEANS.match(text, start) is not None
        if most is None or _is_within(text, start, end, most):
            units.append(Unit(start, end, leans))
        else:
            parts = _divided(text, start, end, most, (line_ends, _clause_ends, word_ends))
            units += (Unit(a, b, leans and a == start) for a, b in parts)
    return units


def _code(text: str, low: int, high: int, most_bytes: int | None) -> Iterator[Unit]:
    is_fenced = text[low:high].lstrip().startswith(("```", "~~~"))
    cuts = [] if is_fenced else [match.start() for match in _DEFINITION.finditer(text, low, high)]
    most = min(most_bytes or _LONGEST_BLOCK, _LONGEST_BLOCK)
    for block in _trimmed(text, low, cuts, high):
        for start, end in _divided(text, *block, most, (paragraph_ends, line_ends), lines_stay_whole=True):
            line = text.rfind("\n", low, start) + 1 or low
            yield Unit(start if text[line:start].strip() else line, end, is_prose=False)


def _between(text: str, low: int, high: int, finder: Finder) -> Iterator[Range]:
    return _trimmed(text, low, sorted(finder(text, low, high)), high)


def _trimmed(text: str, low: int, cuts: list[int], high: int) -> Iterator[Range]:
    for start, end in itertools.pairwise([low, *cuts, high]):
        piece = text[start:end].lstrip()
        if piece:
            yield end - len(piece), end - len(piece) + len(piece.rstrip())


def _is_within(text: str, start: int, end: int, most: int) -> bool:
    length = end - start
    return length <= most // 3 or (length <= most and len(text[start:end].encode("utf-8", "replace")) <= most)


def _clause_ends(text: str, low: int, high: int) -> Iterator[int]:
    return reversed([match.end() for match in _CLAUSE_END.finditer(text, low, high)])


def _divided(
    text: str, start: int, end: int, most: int, finders: tuple[Finder, ...], lines_stay_whole: bool = False
) -> Iterator[Range]:
    while start < end and not _is_within(text, start, end, most):
        reach = start + max(
            1, len(text[start : start + most].encode("utf-8", "replace")[:most].decode(errors="ignore"))
        )
        near = start + (reach - start) // 3
        cut = next((at for finder in finders for at in finder(text, near, reach)), 0)
        if not cut and lines_stay_whole:
            line_end = text.find("\n", reach, min(end, start + _LONGEST_BLOCK))
            cut = next(line_ends(text, start, near), 0) or max(line_end, 0)
            cut = cut or (end if end - start <= _LONGEST_BLOCK else 0)
        if not cut:
            cut = last_grapheme_end(text, start, reach)
            cut = cut if cut > start else reach
        yield start, trim_end(text, start, cut)
        start = skip_space(text, cut, end)
    if start < end:
        yield start, end
