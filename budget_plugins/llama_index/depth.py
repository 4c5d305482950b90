"""Asking a LlamaIndex retriever for more results, on a copy, so that the user's object never changes."""

import copy
from typing import Any

from llama_index.core.schema import NodeWithScore, QueryBundle

from budget_plugins.core.calls import Steps, retrieval_call
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.llama_index import private
from budget_plugins.selection.bounded import NOT_DEEPENED, deep_or_plain
from budget_plugins.selection.options import SelectionOptions, fetch_depth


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
    plain_call = retrieval_call(retriever, query)
    if deeper is None:
        return (yield plain_call), (NOT_DEEPENED,)
    notes: list[str] = []
    found = yield from deep_or_plain(retrieval_call(deeper, query), plain_call, notes)
    return found, tuple(notes)


def _deepened(retriever: Any, depth: int, *, exactly: bool) -> Any:
    """A copy that fetches more, or None if nothing in it can."""
    fields = vars(retriever)
    if size := (fields.get("bm25") and fields["bm25"].scores.get("num_docs")):
        depth = min(depth, size)  # bm25s refuses to return more than it holds
    counts = [name for name in private.COUNTS if isinstance(fields.get(name), int)]
    counts += [name for name in private.HYBRID_COUNTS if counts and fields.get(name)]
    changes: dict[str, Any] = {name: depth if exactly else max(depth, fields[name]) for name in counts}
    for name in private.INNER_RETRIEVERS:
        if hasattr(fields.get(name), "retrieve") and (
            inner := _deepened(fields[name], depth, exactly=exactly)
        ):
            changes[name] = inner
    if isinstance(members := fields.get(private.MEMBER_RETRIEVERS), list):
        deeper = [_deepened(member, depth, exactly=exactly) for member in members]
        if any(deeper):
            changes[private.MEMBER_RETRIEVERS] = [
                new or old for new, old in zip(deeper, members, strict=True)
            ]
    if not changes:
        return None
    clone = copy.copy(retriever)
    vars(clone).update(changes)
    return clone
