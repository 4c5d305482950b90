"""The comments that belong to a block, in the languages that start one with `#`."""

import re

_TRAILING = re.compile(r"[ \t;]*+(?:#[^\r\n]*[^\s])?(?<![ \t])")
_LONGEST_LINE = 400


def with_comments(text: str, start: int, end: int, floor: int) -> tuple[int, int]:
    """The range with the comment lines directly above it, after `floor`, and the comment on its last line."""
    line = _line_start(text, start)
    is_first_on_line = not text[line:start].strip()
    while is_first_on_line and line > floor:
        line, line_end = _line_start(text, line - 1), line
        above = text[line:line_end].lstrip()
        if line < floor or not above.startswith("#"):
            break
        start = line_end - len(above)
    trailing = _TRAILING.match(text, end)
    return start, trailing.end() if trailing else end


def _line_start(text: str, position: int) -> int:
    nearest = max(0, position - _LONGEST_LINE)
    return text.rfind("\n", nearest, position) + 1 or nearest
