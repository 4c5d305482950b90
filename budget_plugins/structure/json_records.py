"""JSON and JSON Lines: each member and element is a record, titled by its key."""

import json
import re
from collections.abc import Iterator

from budget_plugins.structure.blocks import DEEPEST, Block, IsSmall, never_small

# Only the ends of values are wanted, so objects and numbers are not built.
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=len, parse_int=len, parse_float=len)
_BETWEEN_VALUES = re.compile(r"[\s\ufeff\x1e]*+")
# What stands before the next value of an object, and of an array.
_MEMBER = re.compile(r'\s*+,?\s*+(?P<member>"(?P<key>(?:[^"\\]++|\\.)*+)"\s*+:\s*+)')
_ELEMENT = re.compile(r"\s*+,?+\s*+(?P<member>)(?P<key>)(?!\])")
_MAY_BE_LENIENT = re.compile(r"//|/\*|,\s*+[\]}]")
_STRING = r'(?P<string>"(?:[^"\\\n]++|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//.*+|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")
_MOST_FALSE_STARTS = 32


def read(text: str, is_small: IsSmall = never_small) -> list[Block] | None:
    """The records of one value or of several in a row; None if the text is not JSON.

    Comments and trailing commas are forgiven, as settings files have them.
    """
    if (blocks := read_strictly(text, is_small)) is not None or not _MAY_BE_LENIENT.search(text):
        return blocks
    for extra in (_COMMENT, _TRAILING_COMMA):
        text = extra.sub(lambda found: found["string"] or " " * len(found[0]), text)
    return read_strictly(text, is_small)


def read_strictly(text: str, is_small: IsSmall) -> list[Block] | None:
    """As `read`, but forgives nothing, so that `members` can be used on whatever it accepts."""
    blocks: list[Block] = []
    position = _next_value(text, 0)
    try:
        while position < len(text):
            end = value_end(text, position)
            blocks.append(Block("record", position, end))
            start, position = position, _next_value(text, end)
            is_only_value = len(blocks) == 1 and position == len(text)
            if (is_only_value and text[start] == "{") or not is_small(start, end):
                blocks += _inside(text, start, 1, is_small)
    except (ValueError, RecursionError):
        return None
    return blocks


def read_fragment(text: str) -> list[Block]:
    """The objects that lie whole in a piece of JSON."""
    blocks, position, false_starts = [], 0, 0
    while (position := text.find("{", position)) >= 0 and false_starts < _MOST_FALSE_STARTS:
        try:
            end = value_end(text, position)
        except (ValueError, RecursionError):
            position, false_starts = position + 1, false_starts + 1
            continue
        end += text.startswith(",", end)
        blocks.append(Block("record", position, end))
        position = end
    return blocks


def value_end(text: str, start: int) -> int:
    return _DECODER.raw_decode(text, start)[1]


def members(text: str, start: int) -> Iterator[tuple[str, int, int, int]]:
    """Of each member of the valid object or array at `start`: its key, its start, and its value's range."""
    opening = _MEMBER if text[start] == "{" else _ELEMENT
    position = start + 1
    while found := opening.match(text, position):
        key, value_start = found["key"], found.end()
        position = _DECODER.raw_decode(text, value_start)[1]
        yield (
            _DECODER.decode(f'"{key}"') if "\\" in key else key,
            found.start("member"),
            value_start,
            position,
        )


def _inside(text: str, start: int, depth: int, is_small: IsSmall) -> list[Block]:
    blocks: list[Block] = []
    if text[start] in "[{" and depth < DEEPEST:
        for key, member_start, value_start, end in members(text, start):
            blocks.append(Block("record", member_start, end + (text[end] == ","), key, 0, depth))
            if text[value_start] in "[{" and not is_small(member_start, end):
                blocks += _inside(text, value_start, depth + 1, is_small)
    return blocks


def _next_value(text: str, position: int) -> int:
    found = _BETWEEN_VALUES.match(text, position)
    return found.end() if found else position
