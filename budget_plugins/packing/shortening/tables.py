"""CSV and its relatives: the header, the rows that match the query, and then the first rows."""

from typing import Any

from budget_plugins.core.calls import Steps
from budget_plugins.packing.shortening.cutter import Purpose, Shortened
from budget_plugins.packing.shortening.lines import Lines
from budget_plugins.structure import delimited
from budget_plugins.structure.logs import shapes, unusual_lines

_FIRST_MATCHES = 4  # the header is often among them, since a query names its columns
_UNUSUAL_ROWS = 5


class TableCutter:
    def __init__(self, text: str, purpose: Purpose) -> None:
        self._purpose = purpose
        blocks = [block for block in delimited.read(text) if block.kind != "table"]
        rows = [(block.start, block.end) for block in blocks]
        self._header = next((n for n, block in enumerate(blocks) if block.kind == "table_head"), 0)
        self._rows = Lines(text, rows, purpose, "row")

    def prepare(self, max_tokens: int, scorer: Any) -> Steps[None]:
        rows = self._rows.texts
        matches = yield from self._purpose.matches(rows, scorer)
        # The last row may be a total. A log with separators is also a table, and has its errors.
        unusual = unusual_lines(rows, shapes(rows))[:_UNUSUAL_ROWS]
        wanted = [self._header, *matches[:_FIRST_MATCHES], len(rows) - 1, *unusual, *matches]
        self._order = list(dict.fromkeys([*wanted, *range(len(rows))]))

    def cut(self, tokens: int, note: str = "") -> Shortened:
        return self._rows.keep(self._order, tokens, note, whole=self._header)
