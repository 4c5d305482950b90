"""The structures that a splitter can follow, each with the sizes that suit it."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import NamedTuple

from budget_plugins.core.passage import Passage
from budget_plugins.splitting.outline import Outline
from budget_plugins.splitting.structures import api_reference, faq, markdown, plain
from budget_plugins.structure.front_matter import read_front_matter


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


def detect(document: Passage, key: str) -> str:
    """The structure that the metadata or the front matter names, else the one that the extension implies."""
    named = document.metadata.get(key) or read_front_matter(document.text)[0].get(key)
    named = str(named).lower().replace("-", "_").replace(" ", "_")
    if named in STRUCTURES and not STRUCTURES[named].in_characters:  # sizes must keep their unit
        return named
    return (
        "markdown" if PurePosixPath(document.source or "").suffix.lower() in MARKDOWN_EXTENSIONS else "text"
    )
