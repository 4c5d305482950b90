"""Passages from either framework's documents, and the metadata keys that carry them back.

Documents are read by their shape, so neither framework is imported.
"""

import itertools
import json
from collections.abc import Mapping
from numbers import Real
from typing import Any

from budget_plugins.core.checks import check_items
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.limits import check_limit, limits
from budget_plugins.core.passage import Passage

# Users store these keys, so their formats never change. docs/metadata.md describes them.
START_KEY = "start_index"
SPANS_KEY = "budget_spans"
REWRITTEN_KEY = "budget_rewritten"
PRIORITY_KEY = "budget_priority"
PINNED_KEY = "budget_pinned"
PARENT_KEY = "doc_id"  # where LangChain's MultiVectorRetriever looks
OFFSET_KEYS = (START_KEY, SPANS_KEY, REWRITTEN_KEY)

_SOURCE_KEYS = ("source", "file_path", "file_name", "url")
_SCORE_KEYS = ("relevance_score", "score")


def as_passage(item: Any) -> Passage:
    """Read a Passage, a str, a LangChain Document, or a LlamaIndex node with or without its score."""
    if isinstance(item, Passage):
        return item
    if isinstance(item, str):
        return Passage(item)
    if hasattr(item, "page_content"):
        scores = (item.metadata.get(key) for key in _SCORE_KEYS)
        score = next((s for s in scores if isinstance(s, Real) and not isinstance(s, bool)), None)
        return _read(item.page_content, item.metadata, item.metadata.get(START_KEY), id=item.id, score=score)
    node = getattr(item, "node", item)
    if hasattr(node, "get_content"):
        text = node.get_content(metadata_mode="none")
        start, end = getattr(node, "start_char_idx", None), getattr(node, "end_char_idx", None)
        if start is not None and end is not None and end - start != len(text):
            start = None  # the text was replaced after it was cut
        score = getattr(item, "score", None)
        return _read(text, node.metadata, start, id=node.node_id, score=score, document_id=node.ref_doc_id)
    raise InvalidInputError(
        f"A passage is of type {type(item).__name__}; pass a str, Passage, Document or node."
    )


def listed(name: str, items: object) -> list[Any]:
    """The items of any iterable, within the limit on their number."""
    taken = list(itertools.islice(check_items(name, items), limits.candidates + 1))
    check_limit("candidates", len(taken), f"The number of {name}")
    return taken


def with_offsets(metadata: Mapping[str, Any], passage: Passage) -> dict[str, Any]:
    """A copy of `metadata` whose offset keys describe `passage.render()`."""
    stored = {key: value for key, value in metadata.items() if key not in OFFSET_KEYS}
    if passage.spans and passage.rewritten:
        stored[REWRITTEN_KEY] = json.dumps([[start, end] for start, end, _ in passage.spans])
    elif passage.spans:
        shift = len(passage.header)
        if len(passage.spans) == 1:
            stored[START_KEY] = passage.start
        stored[SPANS_KEY] = json.dumps([[start, end, offset + shift] for start, end, offset in passage.spans])
    return stored


def _read(content: str, metadata: Mapping[str, Any], start: Any, **fields: Any) -> Passage:
    fields |= {
        "metadata": metadata,
        "source": next((metadata[key] for key in _SOURCE_KEYS if metadata.get(key) is not None), None),
        "priority": metadata.get(PRIORITY_KEY) or 0,
        "pinned": metadata.get(PINNED_KEY) in (True, "true", "True"),
    }
    if isinstance(start, float) and start.is_integer():
        start = int(start)  # some stores keep every number as a float
    if type(start) is not int or start < 0:
        start = None
    if SPANS_KEY not in metadata and REWRITTEN_KEY not in metadata:
        return Passage(content, start=start, **fields)
    try:
        if REWRITTEN_KEY in metadata:
            ranges = json.loads(metadata[REWRITTEN_KEY])
            return Passage(content, spans=[(a, b, 0) for a, b in ranges], rewritten=True, **fields)
        rows = json.loads(metadata[SPANS_KEY])
        first, last = rows[0][2], rows[-1][2] + rows[-1][1] - rows[-1][0]
        if first >= 0 and start in (None, rows[0][0]):
            spans = [(a, b, offset - first) for a, b, offset in rows]
            return Passage(
                content[first:last], header=content[:first], footer=content[last:], spans=spans, **fields
            )
    except (ValueError, TypeError, LookupError, RecursionError):
        pass
    # Another tool changed the text and copied the metadata along: no offsets are better than wrong ones.
    return Passage(content, **fields)
