"""A drop-in retriever whose documents fit a number of tokens."""

from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config, patch_config
from langchain_core.runnables.configurable import DynamicRunnable
from pydantic import ConfigDict

from budget_plugins.core.calls import Steps, arun, method_call, run
from budget_plugins.core.checks import check_text, typed_errors
from budget_plugins.langchain.depth import deepened
from budget_plugins.langchain.documents import DocumentOptions, select_documents, settle
from budget_plugins.selection.bounded import NOT_DEEPENED, Bounded, with_k
from budget_plugins.selection.options import fetch_depth, needs_scores
from budget_plugins.selection.pool import Selection


class BudgetRetriever(BaseRetriever, DocumentOptions):
    """Fetches deeply from another retriever and returns the text worth most, within `max_tokens`.

    Args:
        retriever: Any Runnable from a query to documents.
        max_tokens: The limit on the documents as their consumer joins them.
        fetch_k: How many candidates to fetch; by default what the budget calls for, up to 100.
        template: How the consumer renders one document: a str with `{text}` or `{page_content}` and
            metadata keys, or its `document_prompt`.
        separator: What the consumer joins them with.
        report_text: Add the selected text to the `budget_report` event.

    It also takes `tokenizer` and the selection settings of `Selector`, such as `k` and `reranker`.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    retriever: Runnable[Any, Any]
    fetch_k: int | None = None

    def __init__(self, *, retriever: Runnable[Any, Any], max_tokens: int, **options: Any) -> None:
        options |= {"retriever": retriever, "max_tokens": max_tokens}
        with typed_errors():
            super().__init__(**options)
        settle(self, self.fetch_k)

    # The base class does not hand the config on, and the inner retriever may be configurable.
    def invoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        return super().invoke(input, config, outer_config=config, **kwargs)

    async def ainvoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        return await super().ainvoke(input, config, outer_config=config, **kwargs)

    def select(self, query: str, config: RunnableConfig | None = None, **kwargs: Any) -> Selection:
        """The same result as `invoke`, with its report."""
        return run(self._steps(query, ensure_config(config).get("callbacks"), config, **kwargs)).selection

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return run(self._steps(query, run_manager.get_child(), **kwargs)).items

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return (await arun(self._steps(query, run_manager.get_child(), **kwargs))).items

    def _steps(
        self,
        query: str,
        callbacks: Any,
        outer_config: RunnableConfig | None = None,
        k: int | None = None,
        **kwargs: Any,
    ) -> Steps[Bounded[Document]]:
        check_text("query", query)
        inner, config = self.retriever, patch_config(outer_config, callbacks=callbacks)
        if isinstance(inner, DynamicRunnable):
            inner, config = inner.prepare(config)
        depth = self.fetch_k or fetch_depth(with_k(self, k), self.max_tokens)
        deeper = deepened(inner, depth, exactly=self.fetch_k is not None, with_scores=needs_scores(self))
        found = yield method_call(deeper or inner, "invoke", "ainvoke", query, config, **kwargs)
        return (
            yield from select_documents(self, found, query, callbacks, k, () if deeper else (NOT_DEEPENED,))
        )
