"""Asking a LangChain retriever for more results, on a copy, so that the user's object never changes."""

import inspect
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.vectorstores import InMemoryVectorStore, VectorStoreRetriever

from budget_plugins.core.calls import Steps, arun, method_call, run
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.selection.options import SelectionOptions

_COUNT_FIELDS = ("k", "top_k", "similarity_top_k")
_MMR_POOL = 2  # MMR needs more to choose from than it returns


def deepened(retriever: Any, depth: int, *, exactly: bool, with_scores: bool) -> Runnable[Any, Any] | None:
    """A retriever that returns `depth` results, or its own number if that is more and not `exactly`."""

    def wanted(own: Any) -> int:
        return depth if exactly or not isinstance(own, int) else max(depth, own)

    def inner(other: Any) -> Any:
        return deepened(other, depth, exactly=exactly, with_scores=with_scores)

    if isinstance(retriever, RunnableBinding):
        kwargs = {name: value for name, value in retriever.kwargs.items() if name != "k"}
        bound = inner(retriever.bound)
        return bound and retriever.model_copy(update={"bound": bound, "kwargs": kwargs})
    if not isinstance(retriever, BaseRetriever) or isinstance(retriever, SelectionOptions):
        return None
    fields = vars(retriever)
    if isinstance(settings := fields.get("search_kwargs"), dict):
        settings = settings | {"k": wanted(settings.get("k"))}
        if fields.get("search_type") == "mmr":
            settings["fetch_k"] = max(settings.get("fetch_k", 0), _MMR_POOL * settings["k"])
        elif with_scores and type(retriever) is VectorStoreRetriever:
            return _ScoringRetriever(**{**fields, "search_kwargs": settings})
        return retriever.model_copy(update={"search_kwargs": settings})
    if name := next((name for name in _COUNT_FIELDS if isinstance(fields.get(name), int)), None):
        return retriever.model_copy(update={name: wanted(fields[name])})
    if isinstance(members := fields.get("retrievers"), list) and any(deeper := [inner(m) for m in members]):
        return retriever.model_copy(
            update={"retrievers": [a or b for a, b in zip(deeper, members, strict=True)]}
        )
    return (
        retriever.bind(k=depth)
        if "k" in inspect.signature(retriever._get_relevant_documents).parameters
        else None
    )


class _ScoringRetriever(VectorStoreRetriever):
    """The stock retriever discards the scores that `cutoff` and `rank_by` read."""

    def _get_relevant_documents(self, query: str, *, run_manager: Any, **kwargs: Any) -> list[Document]:
        return run(self._search(query, kwargs))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: Any, **kwargs: Any
    ) -> list[Document]:
        return await arun(self._search(query, kwargs))

    def _search(self, query: str, kwargs: dict[str, Any]) -> Steps[list[Document]]:
        # The in-memory store has no relevance scores, but its plain ones are similarities.
        kind = "score" if isinstance(self.vectorstore, InMemoryVectorStore) else "relevance_scores"
        method = f"similarity_search_with_{kind}"
        try:
            pairs = yield method_call(
                self.vectorstore, method, f"a{method}", query, **self.search_kwargs | kwargs
            )
        except NotImplementedError:
            raise InvalidInputError(
                f"{type(self.vectorstore).__name__} gives no scores for cutoff or rank_by; add a reranker."
            ) from None
        return [
            d.model_copy(update={"metadata": d.metadata | {"relevance_score": float(s)}}) for d, s in pairs
        ]
