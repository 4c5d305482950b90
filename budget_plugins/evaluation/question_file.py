"""Reading a table of questions as people and spreadsheets save it."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.files import read_text, with_unix_newlines

_REQUIRED = ("question", "references", "corpus_id")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # lines


class Reference(NamedTuple):
    content: str | None
    start: int | None
    end: int | None


class Row(NamedTuple):
    where: str
    question: str
    corpus: str
    references: list[Reference]
    answer: str | None


def read_rows(path: Path, encoding: str | None) -> list[Row]:
    lines = io.StringIO(with_unix_newlines(read_text(path, encoding))).readlines()
    header, separator, names = _header(lines, path)
    rows = []
    for line, cells in _records(lines, header + 1, separator, path):
        where = f"{path}, line {line}"
        if not any(cells) or _names(cells) == names:  # joined exports repeat the header
            continue
        if any(cells[len(names) :]):
            raise InvalidInputError(
                f"{where} has more cells than the header; put cells that contain {separator!r} in quotes."
            )
        values = dict(zip(names, cells, strict=False))
        if missing := [name for name in _REQUIRED if not values.get(name)]:
            raise InvalidInputError(f"{where} has no {' or '.join(missing)}; fill it in, or delete the row.")
        references = _references(values["references"], where)
        rows.append(
            Row(where, values["question"], values["corpus_id"], references, values.get("answer") or None)
        )
    if not rows:
        raise InvalidInputError(f"{path} has a header but no questions; add some.")
    return rows


def _names(cells: list[str]) -> list[str]:
    return [
        re.sub(r"[\W_]+", "_", cell).strip("_").lower().replace("corpusid", "corpus_id") for cell in cells
    ]


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The header's position, the separator under which it names every column, and the columns."""
    nearest: set[str] = set()
    for position, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in _SEPARATORS:
            names = _names(line.split(separator))
            nearest = max(nearest, {*names} & {*_REQUIRED}, key=len)
            if len(nearest) == len(_REQUIRED):
                names = _names(next(_records([line], 0, separator, path))[1])
                if twice := [name for name in (*_REQUIRED, "answer") if names.count(name) > 1]:
                    raise InvalidInputError(f"{path} has two columns named {twice[0]}; remove one.")
                return position, separator, names
    raise InvalidInputError(
        f"{path} has no column {' or '.join(name for name in _REQUIRED if name not in nearest)}. It needs a "
        f"header with {', '.join(_REQUIRED)}, parted by commas, semicolons, tabs or bars."
    )


def _records(lines: list[str], first: int, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each record's cells, with the number of the line on which it begins."""
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
    line = first + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = first + reader.line_num + 1
    except csv.Error as error:
        raise InvalidInputError(f"{path}, line {line}: {error}; look for an unclosed quote.") from None


def _references(cell: str, where: str) -> list[Reference]:
    try:
        try:
            items = json.loads(cell, strict=False)
        except ValueError:
            items = ast.literal_eval(cell)  # pandas writes a column of lists in Python's spelling
        return [_reference(item) for item in (items if isinstance(items, list) else [items])]
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise InvalidInputError(
            f"{where}: the references {cell!r:.60} cannot be read. Write a JSON list such as "
            '[{"content": "the words", "start_index": 10, "end_index": 19}].'
        ) from None


def _reference(item: Any) -> Reference:
    if isinstance(item, str):
        item = {"content": item}
    if not isinstance(item, dict):
        raise TypeError
    content, start, end = (
        item.get("content"),
        _offset(item.get("start_index")),
        _offset(item.get("end_index")),
    )
    if (
        not isinstance(content, str | None)
        or (start is None) != (end is None)
        or (content, start) == (None, None)
    ):
        raise ValueError
    return Reference(content, start, end)


def _offset(value: Any) -> int | None:
    return None if value is None else int(str(value).removesuffix(".0"))
