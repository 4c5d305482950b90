"""Tables whose cells stand between bars, as Markdown and most converters write them."""

import re

from budget_plugins.structure.blocks import Block, trimmed

_CELL_BORDER = re.compile(r"(?<!\\)\|")
_LINE = re.compile(r"[^\r\n]++")
_RULE = re.compile(r"(?=.*-)[-:|+ \t]++")


def cells(row: str) -> list[str]:
    """The values in one row."""
    values = _CELL_BORDER.split(row.strip().removeprefix("|"))
    return [value.strip().replace("\\|", "|") for value in (values if values[-1] else values[:-1])]


def loose_tables(text: str, start: int, end: int) -> list[Block]:
    """The tables in a paragraph that CommonMark does not see: with no head, or a head of several rows."""
    runs: list[list[tuple[int, int]]] = [[]]
    for line in _LINE.finditer(text, start, end):
        row = line[0].strip()
        if row.startswith("|") or row.endswith("|") or " | " in row or ("|" in row and _RULE.fullmatch(row)):
            runs[-1].append(trimmed(text, *line.span()))
        elif runs[-1]:
            runs.append([])
    blocks = []
    for rows in runs:
        if len(rows) > 1 or (rows and text[rows[0][0]] == text[rows[0][1] - 1] == "|"):
            rule = next((index for index, row in enumerate(rows) if _RULE.fullmatch(text, *row)), -1)
            blocks.append(Block("table", rows[0][0], rows[-1][1]))
            if rule >= 0:
                blocks.append(Block("table_head", rows[0][0], rows[rule][1]))
            blocks += (Block("row", *row) for row in rows[rule + 1 :])
    return blocks
