"""Fetching the text around a hit: its parent or its neighbours, from either framework's docstore."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from budget_plugins.core.calls import Steps, function_call, method_call
from budget_plugins.core.checks import check_items
from budget_plugins.core.documents import PARENT_KEY, as_passage
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.passage import Passage, Span
from budget_plugins.structure.boundaries import sentences


def surroundings(hit: Passage, widen: Any, docstore: Any) -> Steps[list[Any]]:
    """Passages, documents or nodes that give the hit more context."""
    if callable(widen):
        return list(check_items("What widen returned", (yield function_call(widen, hit))))
    if docstore is None:
        return [hit.parent] if hit.parent else []
    if hasattr(docstore, "get_document"):  # LlamaIndex: nodes know their relatives
        node = yield from _node(docstore, hit.id)
        links = (
            []
            if node is None
            else [node.parent_node]
            if widen == "parent"
            else [node.prev_node, node.next_node]
        )
        found = []
        for link in filter(None, links):
            found.append((yield from _node(docstore, link.node_id)))
        return [item for item in found if item is not None]
    key = hit.metadata.get(PARENT_KEY) if widen == "parent" else hit.document_id
    if key is None:
        return []
    if isinstance(docstore, Mapping):
        stored = docstore.get(key)
    elif hasattr(docstore, "mget"):
        (stored,) = yield method_call(docstore, "mget", "amget", [key])
    else:
        raise InvalidInputError(
            f"docstore is of type {type(docstore).__name__}; pass a framework's store or a dict."
        )
    if stored is None:
        return []
    return [stored] if widen == "parent" else _around(hit, as_passage(stored).text)


def _node(docstore: Any, node_id: str | None) -> Steps[Any]:
    if node_id is None:
        return None
    return (yield method_call(docstore, "get_document", "aget_document", node_id, raise_error=False))


def _around(hit: Passage, document: str) -> list[Passage]:
    """The hit, with about its own length of whole sentences on each side."""
    if hit.start is None or hit.end is None:
        return []
    low, high = max(0, hit.start - len(hit.text)), min(len(document), hit.end + len(hit.text))
    found = list(sentences(document, low, high))
    whole = found[low > 0 : len(found) - (high < len(document))]
    if not whole:
        return []
    start, end = min(hit.start, whole[0][0]), min(len(document), max(hit.end, whole[-1][1]))
    return [
        replace(hit, text=document[start:end], spans=(Span(start, end, 0),), pinned=False, rewritten=False)
    ]
