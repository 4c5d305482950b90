"""Where a chunk stands in the document that it was cut from."""

from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.passage import Passage


def ranges_in(document: Passage, chunk: Passage) -> list[tuple[int, int]]:
    """The chunk's ranges of `document.text`, which may itself be a slice of a longer source."""
    name = repr(chunk.id or chunk.text[:30])
    if not chunk.spans or chunk.rewritten:
        raise InvalidInputError(
            f"Chunk {name} has no exact offsets; split whole documents with one of this package's splitters."
        )
    ranges = []
    for start, end, offset in chunk.spans:
        low = start - (document.start or 0)
        if low < 0 or document.text[low : low + end - start] != chunk.text[offset : offset + end - start]:
            raise InvalidInputError(
                f"Chunk {name} is not at characters {start}-{end} of the document; "
                "pass the whole, unchanged text that it was cut from."
            )
        ranges.append((low, low + end - start))
    return ranges
