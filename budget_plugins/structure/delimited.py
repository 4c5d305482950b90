"""CSV, TSV and their kin: a table of whole rows, whose quoted values may hold line breaks."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from budget_plugins.structure import plain
from budget_plugins.structure.blocks import Block, trimmed

_SEPARATORS = "\t;,|"  # on a tie the first wins: a decimal comma is likelier than a semicolon in every row
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
# Excel's "sep=;" line, and the comments that some instruments write above the head.
_PREAMBLE = re.compile(r"\ufeff?(?:(?:sep=.|# [^\r\n]*+|#[^\r\n,;\t|]*+)?(?:\r\n?|\n))*+")
_NUMBER = re.compile(r"\s*+(?!(?:19|20)\d\d\Z)[-+]?\d++(?:[.,]\d++)?\s*+")  # a year may name a column
_LABEL = re.compile(r"[^,;|\t:#\"\n]{0,80}+: ")
_SAMPLE_ROWS = 30
_SAMPLE_CHARACTERS = 1 << 16


def read(text: str, *, fragment: bool = False) -> list[Block]:
    """The table, its head and its rows. A fragment, or a file that opens with data, has no head."""
    start = preamble.end() if (preamble := _PREAMBLE.match(text)) else 0
    separator, _ = separator_of(text, start)
    rows = [row for row in _rows(text, start, separator or ",") if row[0] < row[1]]
    if not rows or is_labelled_lines(text):
        return plain.read(text)
    sample = _sample(text, start, separator or ",")
    # A report's title above the head has fewer values than the rows.
    width = Counter(map(len, sample)).most_common(1)[0][0] if sample else 1
    titles = next((index for index, values in enumerate(sample[:5]) if 2 * len(values) > width), 0)
    titles = 0 if fragment or titles >= len(rows) else titles
    has_head = not fragment and not _opens_with_data(sample[titles:])
    blocks = [*plain.read(text, 0, rows[titles][0]), Block("table", rows[titles][0], rows[-1][1])]
    for index, row in enumerate(rows[titles:]):
        blocks.append(Block("table_head" if has_head and not index else "row", *row, depth=1))
    return blocks


def is_labelled_lines(text: str) -> bool:
    """Whether a loader has rewritten a row as lines of "column: value"."""
    opens_with_a_label = _LABEL.match(text) is not None
    return opens_with_a_label and (separator_of(text)[1] < 1 or text.count("\n") < 3)


def separator_of(text: str, start: int = 0) -> tuple[str, float]:
    """The separator that gives most of the first rows one width, and their share; "" if none does."""
    best, best_score = "", (0.0, False)
    for separator in _SEPARATORS:
        if widths := [len(values) for values in _sample(text, start, separator)]:
            width, rows = Counter(widths).most_common(1)[0]
            score = rows / len(widths), widths[0] == width
            if width > 1 and score > best_score:
                best, best_score = separator, score
    return best, best_score[0]


def _sample(text: str, start: int, separator: str) -> list[list[str]]:
    lines = (line[0] for line in _LINE.finditer(text, start, start + _SAMPLE_CHARACTERS))
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return list(itertools.islice(filter(None, rows), _SAMPLE_ROWS))
    except csv.Error:
        return []


def _rows(text: str, start: int, separator: str) -> Iterator[tuple[int, int]]:
    """The csv module gives no positions, and refuses long values. A quote that never closes is text."""
    mark = re.escape(separator)
    value = rf'(?: *+"(?:[^"]++|"")*+" *+(?![^{mark}\r\n])|[^{mark}\r\n]*+)'
    for row in re.compile(rf"(?=[^\r\n]){value}(?:{mark}{value})*+").finditer(text, start):
        yield trimmed(text, *row.span())


def _opens_with_data(rows: list[list[str]]) -> bool:
    """Whether the first row has numbers, and just where the second has them."""
    numbers = [[bool(_NUMBER.fullmatch(value)) for value in values] for values in rows[:2]]
    return len(numbers) == 2 and any(numbers[0]) and numbers[0] == numbers[1]
