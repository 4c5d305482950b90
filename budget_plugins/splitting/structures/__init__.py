"""The structures that a splitter can follow, each with the sizes that suit it."""

from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from budget_plugins.splitting.outline import Outline
from budget_plugins.splitting.structures import api_reference, faq, markdown, plain


class Structure(NamedTuple):
    outline: Callable[[str], Outline]
    chunk_size: int = 512
    chunk_overlap: int = 0
    in_characters: bool = False


STRUCTURES = {
    "text": Structure(plain.outline),
    "markdown": Structure(markdown.outline),
    "tutorial": Structure(markdown.outline, 1024, 150),
    "faq": Structure(faq.outline),
    "api_reference": Structure(api_reference.outline, 256, 25),
    "sentences": Structure(plain.sentence_outline),
    "pages": Structure(plain.outline, 2000, 500, in_characters=True),
}
MARKDOWN_EXTENSIONS = (".md", ".markdown", ".mdx")


def detect(metadata: Mapping[str, Any], source: str | None, key: str) -> str:
    """The structure that the metadata names, else the one that the file's extension implies."""
    named = str(metadata.get(key, "")).lower().replace("-", "_").replace(" ", "_")
    if named in STRUCTURES:
        return named
    return "markdown" if PurePosixPath(source or "").suffix.lower() in MARKDOWN_EXTENSIONS else "text"
