"""Asking a LlamaIndex retriever for more results, on a copy, so that the user's object never changes."""

import copy
from typing import Any

from llama_index.core.schema import NodeWithScore, QueryBundle

from budget_plugins.core.calls import Steps, retrieval_call
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.selection.bounded import NOT_DEEPENED
from budget_plugins.selection.options import SelectionOptions, fetch_depth

_COUNT_ATTRIBUTES = ("_similarity_top_k", "similarity_top_k", "_top_k", "top_k")
_OTHER_COUNTS = ("_sparse_top_k", "_hybrid_top_k")


def check_retriever(retriever: object) -> None:
    if not hasattr(retriever, "retrieve"):
        raise InvalidInputError(
            f"retriever is of type {type(retriever).__name__}; pass index.as_retriever()."
        )


def fetch(
    retriever: Any, query: QueryBundle, options: SelectionOptions, max_tokens: int, fetch_k: int | None
) -> Steps[tuple[list[NodeWithScore], tuple[str, ...]]]:
    """The candidates, and any note for the report."""
    deeper = _deepened(retriever, fetch_k or fetch_depth(options, max_tokens), exactly=fetch_k is not None)
    found = yield retrieval_call(deeper or retriever, query)
    return found, () if deeper else (NOT_DEEPENED,)


def _deepened(retriever: Any, depth: int, *, exactly: bool) -> Any:
    fields = vars(retriever)
    if size := (fields.get("bm25") and fields["bm25"].scores.get("num_docs")):
        depth = min(depth, size)  # bm25s refuses to return more than it holds
    counts = [name for name in _COUNT_ATTRIBUTES if isinstance(fields.get(name), int)]
    counts += [name for name in _OTHER_COUNTS if counts and fields.get(name)]
    changes: dict[str, Any] = {name: depth if exactly else max(depth, fields[name]) for name in counts}
    if inner := fields.get("_vector_retriever") and _deepened(
        fields["_vector_retriever"], depth, exactly=exactly
    ):
        changes["_vector_retriever"] = inner
    if isinstance(members := fields.get("_retrievers"), list):
        deeper = [_deepened(member, depth, exactly=exactly) for member in members]
        if any(deeper):
            changes["_retrievers"] = [new or old for new, old in zip(deeper, members, strict=True)]
    if not changes:
        return None
    clone = copy.copy(retriever)
    vars(clone).update(changes)
    return clone
