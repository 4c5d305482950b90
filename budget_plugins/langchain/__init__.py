"""LangChain components over the shared token budget."""

import importlib
from typing import TYPE_CHECKING, Any

from budget_plugins.core.checks import import_extra
from budget_plugins.langchain.callbacks import BudgetCallbackHandler
from budget_plugins.langchain.compressor import BudgetCompressor
from budget_plugins.langchain.enrichment import BudgetContextualizer, BudgetLateEmbeddings
from budget_plugins.langchain.prompt import BudgetPrompt
from budget_plugins.langchain.retriever import BudgetRetriever
from budget_plugins.langchain.splitter import BudgetTextSplitter

if TYPE_CHECKING:
    from budget_plugins.langchain.middleware import BudgetMiddleware
    from budget_plugins.langchain.read_more import read_more_tool

__all__ = [
    "BudgetCallbackHandler",
    "BudgetCompressor",
    "BudgetContextualizer",
    "BudgetLateEmbeddings",
    "BudgetMiddleware",
    "BudgetPrompt",
    "BudgetRetriever",
    "BudgetTextSplitter",
    "read_more_tool",
]

_FOR_AGENTS = {"BudgetMiddleware": "middleware", "read_more_tool": "read_more"}  # these need `langchain`


def __getattr__(name: str) -> Any:
    if name not in _FOR_AGENTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_extra("langchain.agents", "agents")
    return getattr(importlib.import_module(f"{__name__}.{_FOR_AGENTS[name]}"), name)
