"""The documents that a command is given, and the arguments that say how to split them."""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from budget_plugins.cli.terminal import say
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.files import read_text, with_unix_newlines
from budget_plugins.core.passage import Passage
from budget_plugins.splitting.structures import MARKDOWN_EXTENSIONS, STRUCTURES

_TEXT_EXTENSIONS = ("", ".txt", ".text", ".rst", *MARKDOWN_EXTENSIONS)


def add_document_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="text and Markdown files, or folders of them")
    add(
        "--structure", default="auto", choices=[*STRUCTURES, "auto"], help="default: by each file's extension"
    )
    add("--chunk-size", type=int, metavar="N", help="tokens in a chunk (default: the structure's preset)")
    add("--chunk-overlap", type=int, metavar="N", help="tokens that neighbours share")
    add_reading_arguments(parser)


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--tokenizer", help="an encoding, a model name or hf:REPO (default: cl100k_base)")
    add("--encoding", help="of the files (default: UTF-8, UTF-16 or Windows-1252, as found)")


def documents(paths: Sequence[Path], encoding: str | None) -> Iterator[Passage]:
    """A file that was named must be readable. One found in a folder is skipped, by name, if it is not."""
    for path in paths:
        if not os.path.exists(path):
            raise InvalidInputError(f"{path} does not exist; check the path.")
    seen: set[str] = set()
    count = 0
    for path in paths:
        is_folder = path.is_dir()
        for file in _walk(path, seen) if is_folder else [path] if _is_new(path, seen) else []:
            try:
                text = with_unix_newlines(read_text(file, encoding))
            except InvalidInputError as error:
                if not is_folder:
                    raise
                say(f"skipped: {error}")
                continue
            count += 1
            yield Passage(text, source=os.fsencode(file).decode(errors="backslashreplace"))
    if not count:
        raise InvalidInputError(
            f"No text or Markdown file was found in {', '.join(map(str, paths))}; name some."
        )


def _is_new(path: Path, seen: set[str]) -> bool:
    real = os.path.realpath(path)
    is_new = real not in seen
    seen.add(real)
    return is_new


def _walk(top: Path, seen: set[str]) -> Iterator[Path]:
    def report(error: OSError) -> None:
        say(f"skipped: {error.filename} cannot be read: {error.strerror}.")

    for folder, folders, names in os.walk(top, onerror=report, followlinks=True):
        is_new = _is_new(Path(folder), seen)  # links may lead in a circle
        folders[:] = sorted(name for name in folders if is_new and not name.startswith("."))
        for file in (Path(folder, name) for name in sorted(names) if is_new and not name.startswith(".")):
            if not os.path.isfile(file):
                say(f"skipped: {file} is not a regular file.")
            elif file.suffix.lower() not in _TEXT_EXTENSIONS:
                say(f"skipped: {file} is not named as text or Markdown; pass it by name to read it.")
            elif _is_new(file, seen):
                yield file


def passage_json(passage: Passage) -> dict[str, object]:
    return {
        "id": passage.id,
        "source": passage.source,
        "start": passage.start,
        "end": passage.end,
        "spans": passage.spans,
        "metadata": passage.metadata,
        "text": passage.text,
    }
