"""A dataset from files in Chroma's format."""

import json
import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from budget_plugins.core.errors import BudgetWarning, InvalidInputError
from budget_plugins.core.files import read_text, with_unix_newlines
from budget_plugins.core.passage import Passage
from budget_plugins.evaluation.dataset import Dataset, Question, with_ranges
from budget_plugins.evaluation.question_file import Reference, Row, read_rows
from budget_plugins.evaluation.saving import INDEX_FILE
from budget_plugins.evaluation.words import quotation_ranges


def load_dataset(
    path: str | os.PathLike[str],
    *,
    corpora: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read questions and corpora in Chroma's format, and check every offset against its quotation.

    Args:
        path: The table of questions, or a folder that holds it.
        corpora: The folder of texts; by default `corpora`, beside the table.
        encoding: Of all the files. By default it is detected.
    """
    if not isinstance(path, str | os.PathLike):
        raise InvalidInputError(f"path is of type {type(path).__name__}; pass a file's or a folder's path.")
    table = _table_in(Path(path)) if os.path.isdir(path) else Path(path)
    rows = read_rows(table, encoding)
    beside = (entry for entry in _entries(table.parent) if entry.name.lower() == "corpora")
    folder = next(beside, table.parent / "corpora") if corpora is None else Path(corpora)
    files = [entry for entry in _entries(folder) if os.path.realpath(entry) != os.path.realpath(table)]
    by_spelling = defaultdict(list)
    for file in files:
        by_spelling[_folded(file.name)].append(file)
        by_spelling[_folded(file.stem) + "/"].append(file)
    named = [_file_for(row, by_spelling, folder) if row.corpus else None for row in rows]
    asked = defaultdict(list)
    for row, own_file in zip(rows, named, strict=True):
        asked[own_file].append(row)

    index = _read_index(folder.parent / INDEX_FILE)
    documents: dict[Path, Passage] = {}
    texts: dict[str, str] = {}
    shifts: dict[Path | None, int] = {None: 0}
    for file in files:
        try:
            if not os.path.isfile(file):
                raise InvalidInputError(f"{file} is not a regular file.")
            saved = read_text(file, encoding)
        except InvalidInputError as error:
            if file in asked:
                raise
            warnings.warn(f"skipped: {error}", BudgetWarning, stacklevel=2)
            continue
        is_unique = len(by_spelling[_folded(file.stem) + "/"]) == 1
        name = file.stem if is_unique and file.stem not in texts else file.name
        text, shifts[file] = _as_indexed(saved, asked.get(file, ()), file)
        documents[file] = replace(index.get(file.stem) or Passage("", source=name), text=text)
        texts[documents[file].document_id or name] = text

    questions = []
    for row, own_file in zip(rows, named, strict=True):
        evidence = [_evidence(reference, shifts[own_file]) for reference in row.references]
        corpus = (own_file and documents[own_file].document_id) or ""
        question = Question(
            row.question, evidence, corpus=corpus, answer=row.answer, generated_by=row.generated_by
        )
        questions.append(with_ranges(question, texts, row.where))
    in_saved_order = {stem: position for position, stem in enumerate(index)}
    ordered = sorted(documents, key=lambda file: in_saved_order.get(file.stem, len(index)))
    return Dataset([documents[file] for file in ordered], questions)


def _read_index(path: Path) -> dict[str, Passage]:
    """What `Dataset.save` noted of each corpus, by its file's stem, as documents without their text."""
    if not os.path.isfile(path):
        return {}
    text = read_text(path)
    try:
        return {
            stem: Passage("", document_id=entry["name"], source=entry["source"], metadata=entry["metadata"])
            for stem, entry in json.loads(text).items()
        }
    except (ValueError, TypeError, KeyError, AttributeError):
        message = (
            f"skipped: {path} is not as Dataset.save writes it, so the corpora are named by their files."
        )
        warnings.warn(message, BudgetWarning, stacklevel=3)
        return {}


def _entries(folder: Path) -> list[Path]:
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$"))]
    except OSError as error:
        raise InvalidInputError(
            f"{folder} cannot be read: {error.strerror}. Put the texts in a folder named corpora beside the "
            "questions, or pass corpora=."
        ) from None
    return sorted(entries, key=lambda entry: (_folded(entry.stem), entry.name))


def _table_in(folder: Path) -> Path:
    tables = [entry for entry in _entries(folder) if entry.suffix.lower() in (".csv", ".tsv")]
    tables = [table for table in tables if table.stem.lower() == "questions_df"] or tables
    if len(tables) != 1:
        found = ", ".join(table.name for table in tables) or "no .csv or .tsv file"
        raise InvalidInputError(f"{folder} holds {found}; pass the path of the table of questions.")
    return tables[0]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _file_for(row: Row, by_spelling: Mapping[str, list[Path]], folder: Path) -> Path:
    """A corpus is named by its file's stem or name, or by a path on the machine that made the table."""
    name = PureWindowsPath(row.corpus).name
    found = by_spelling.get(_folded(name) + "/") or by_spelling.get(_folded(name), [])
    found = [file for file in found if name in (file.name, file.stem)] or found
    if len(found) != 1:
        cause = f"could be {' or '.join(file.name for file in found)}" if found else f"is not in {folder}"
        raise InvalidInputError(f"{row.where}: the corpus {row.corpus!r} {cause}; give its file's name.")
    return found[0]


def _evidence(reference: Reference, shift: int) -> str | tuple[int, int]:
    if reference.start is None or reference.end is None:
        return with_unix_newlines(reference.content or "")
    return (max(0, reference.start - shift) if shift else reference.start), reference.end - shift


def _is_rewrapped(found: str, quotation: str) -> bool:
    ends_alike = found[:1] == quotation.lstrip()[:1] and found[-1:] == quotation.rstrip()[-1:]  # a quick test
    return ends_alike and (0, len(found)) in quotation_ranges(found, quotation, across_lines=True)


def _as_indexed(saved: str, rows: Sequence[Row], file: Path) -> tuple[str, int]:
    """The text that the offsets index, and 1 if they also count a byte-order mark before it.

    The file may have been saved again since they were taken, with other line ends. The quotations decide.
    """
    unix = with_unix_newlines(saved)
    placed = [(row, reference) for row in rows for reference in row.references if reference.start is not None]
    quoted = [(row, reference) for row, reference in placed if reference.content is not None]
    wrong = {}
    for text in dict.fromkeys([unix, saved, unix.replace("\n", "\r\n")]):
        for shift in (0, 1):
            indexed = "\ufeff" * shift + text
            wrong[text, shift] = [
                (row, reference)
                for row, reference in quoted
                if with_unix_newlines(indexed[reference.start : reference.end])
                != with_unix_newlines(reference.content or "")
            ]

    def really_wrong(text: str, shift: int) -> list[tuple[Row, Reference]]:
        """Apart from quotations that differ only in their white space, as a retyped line wrap does."""
        indexed = "\ufeff" * shift + text
        return [
            (row, reference)
            for row, reference in wrong[text, shift]
            if not _is_rewrapped(indexed[reference.start : reference.end], reference.content or "")
        ]

    text, shift = min(wrong, key=lambda reading: (len(really_wrong(*reading)), len(wrong[reading])))
    if faults := really_wrong(text, shift):
        row, (content, start, end) = faults[0]
        raise InvalidInputError(
            f"{row.where}: characters {start} to {end} of {file.name} are {text[start:end]!r:.60}, not "
            f"{content!r:.60}. Restore the file, correct the offsets, or omit them to have the quotation "
            "searched for."
        )
    if "\r\n" in saved and text == unix and not wrong[saved, shift]:
        for row, reference in placed:
            if reference.content is None and "\n" in unix[: reference.end]:
                raise InvalidInputError(
                    f"{row.where}: {file.name} has CRLF line ends, and the offsets may count each as one "
                    "character or as two. Add the references' content, or save the file with LF."
                )
    return text, shift
