"""Which format a text is in, and its blocks."""

import re
from collections.abc import Mapping
from typing import Any

from budget_plugins.structure import indentation, markdown, plain
from budget_plugins.structure.blocks import Block, IsSmall, never_small

# A format's name, then its extensions and the last words of its media types.
_ALIASES = """
text txt plain
markdown md mdx mdown mkd qmd rmd
rst rest restructuredtext fallenstein.rst
html htm xhtml xhtml+xml
json geojson har webmanifest
jsonl ndjson jsonlines
yaml yml
csv tsv psv tab-separated-values
notebook ipynb ipynb+json
python py pyi pyw script.python
javascript js mjs cjs jsx ecmascript
typescript ts mts cts
tsx
java java-source
go
rust rs
c csrc chdr
cpp h cc cxx c++ hh hpp hxx cu c++src c++hdr
csharp cs
ruby rb
php
code kt kts swift scala sh bash zsh shellscript ps1 lua pl pm r jl dart ex exs erl hs ml clj zig sql m mm
code css scss less proto graphql tf vue svelte groovy gradle toml
"""
_FORMATS = {alias: line.split()[0] for line in _ALIASES.splitlines() for alias in line.split()}
LANGUAGES = (
    "python",
    "javascript",
    "typescript",
    "tsx",
    "java",
    "go",
    "rust",
    "c",
    "cpp",
    "csharp",
    "ruby",
    "php",
)
CODE = (*LANGUAGES, "code")
_TYPE_KEYS = (
    "file_type",
    "filetype",
    "mime_type",
    "mimetype",
    "content_type",
    "content-type",
    "Content-Type",
)
_PATH_KEYS = ("file_path", "file_name", "filename")
_EXTENSION = re.compile(r"\.([\w+]++)\Z")
_URL_HOST_OR_QUERY = re.compile(r"\A\w++://[^/]*+|[?#].*+")


def format_of(source: str | None, metadata: Mapping[str, Any] | None = None) -> str | None:
    """The format that the extension names, or else the loader's file type; None if neither is known."""
    metadata = metadata or {}
    for path in (source, *map(metadata.get, _PATH_KEYS)):
        if isinstance(path, str):
            name = (_URL_HOST_OR_QUERY.sub("", path) if "://" in path else path).lower()
            name = (
                name.removesuffix(".txt") if name.endswith(".rst.txt") else name
            )  # as Sphinx publishes them
            if (extension := _EXTENSION.search(name)) and extension[1] in _FORMATS:
                return _FORMATS[extension[1]]
    for file_type in map(metadata.get, _TYPE_KEYS):
        if isinstance(file_type, str):
            name = file_type.partition(";")[0].rpartition("/")[2].strip(". ").lower()
            name = name.removeprefix("x-").removeprefix("prs.")
            if found := _FORMATS.get(name) or _FORMATS.get(name.partition("+")[2]):
                return found
    return None


def blocks_of(
    text: str, format: str | None = None, *, fragment: bool = False, is_small: IsSmall = never_small
) -> list[Block]:
    """The blocks of a text, in the order in which they open. A text that breaks its format is no error.

    Args:
        text: A whole document, or with `fragment` any piece of one.
        format: A name from `format_of`. With None, the text is read as code if it looks like code, and
            else as Markdown.
        fragment: The text may start and end anywhere, as a retrieved chunk does.
        is_small: Blocks for which this holds need not be opened.
    """
    if format in CODE or (
        format in (None, "text") and fragment and indentation.looks_like_code(text, 0, len(text))
    ):
        return indentation.read(text, is_small)
    if fragment:
        return markdown.read_fragment(text)
    return plain.read(text) if format == "text" else markdown.read(text)
