"""JSON as text. Values are copied and never rebuilt, so numbers, key order and repeated keys all stay."""

import ast
import bisect
import itertools
import json
import re
from collections.abc import Callable
from typing import NamedTuple

from budget_plugins.core.limits import limits
from budget_plugins.structure import json_records
from budget_plugins.structure.blocks import always_small

_STRING = r'"(?:[^"\\]++|\\.)*+"'
STRING = re.compile(_STRING)
_STRING_OR_SPACE = re.compile(rf"({_STRING})|[ \t\r\n]++")
_TO_REWRITE = re.compile(rf"{_STRING}|[ \t\r\n]++|NaN|-?Infinity")
_ALL_BUT_BRACKETS = re.compile(rf'{_STRING}?|[^"\[\]{{}}]++')  # the last string may never close
_OPENING = re.compile(r'\{"|\[(?:["{\[]|-?[\d.]+,)')
_PYTHON_OPENING, _LONGEST_LITERAL = re.compile(r"[\[{][\[{(]*'"), 1_000_000
_ESCAPE = re.compile(r"\\ud[89ab]..\\ud[c-f]..|\\u....|\\.", re.IGNORECASE)


class Member(NamedTuple):
    """An item of an array, or a key with its value. An item's `start` is its `value_start`."""

    start: int
    value_start: int
    end: int


def top_values(text: str) -> list[Member]:
    """The object, array or string that a text is, or the records of JSON Lines; else nothing."""
    opening = text.lstrip("\ufeff \t\r\n")[:1]
    if opening not in ("{", "[", '"'):
        return []
    blocks = json_records.read(text, always_small) or []
    records = [block for block in blocks if block.depth == 0]
    if len(records) > 1 and any(text[record.start] not in "{[" for record in records):
        return []
    return [Member(record.start, record.start, record.end) for record in records]


def members(text: str, start: int) -> list[Member]:
    """The members of the valid object or array that opens at `start`."""
    return [Member(*offsets) for _, *offsets in json_records.members(text, start)]


def looks_like_json(text: str) -> bool:
    """A cheap guess from the two ends."""
    start, end = "".join(text[:200].lstrip("\ufeff").split()), text[-200:].rstrip()[-1:]
    return bool(_OPENING.match(start)) and start[0] + end in ("{}", "[]")


def is_too_deep(text: str) -> bool:
    """Whether a text looks like JSON, and is nested more deeply than is safe to read."""
    brackets = _ALL_BUT_BRACKETS.sub("", text) if looks_like_json(text) else ""
    depths = itertools.accumulate(1 if bracket in "[{" else -1 for bracket in brackets)
    return max(depths, default=0) > limits.nesting


def without_json_space(text: str) -> str:
    """JSON or JSON Lines without the white space between its values. Any other text stays as it is."""
    values = top_values(text)
    return "\n".join(_STRING_OR_SPACE.sub(r"\1", text[start:end]) for start, _, end in values) or text


def python_as_json(text: str) -> str:
    """Data as Python prints it, which is how LlamaIndex sends a tool's dict, as JSON; else nothing."""
    if len(text) > _LONGEST_LITERAL or not _PYTHON_OPENING.match(text) or text[-1] not in "]}":
        return ""
    try:
        return json.dumps(ast.literal_eval(text), ensure_ascii=False, default=str)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return ""


def compact(source: str) -> str:
    """A piece of JSON in few tokens, and strictly valid: NaN and Infinity become strings."""

    def rewritten(match: re.Match[str]) -> str:
        token = match[0]
        if token[0] != '"':
            return "" if token.isspace() else f'"{token}"'
        return token if token.isprintable() and "\\u" not in token else quoted(unquoted(token))

    return _TO_REWRITE.sub(rewritten, source)


def quoted(text: str) -> str:
    """A JSON string that UTF-8 can encode: half an emoji stays an escape."""
    return json.dumps(text, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()


def unquoted(string: str) -> str:
    return str(json.loads(string, strict=False))  # some tools leave line breaks unescaped


def offsets_in(string: str, start: int) -> Callable[[int], int]:
    """Turns an offset in the value of a JSON string, which stands at `start`, into one in the source."""
    escapes_at, extra = list[int](), [0]
    for escape in _ESCAPE.finditer(string):
        escapes_at.append(escape.start() - 1 - extra[-1])
        extra.append(extra[-1] + len(escape[0]) - 1)
    return lambda offset: start + 1 + offset + extra[bisect.bisect_left(escapes_at, offset)]
