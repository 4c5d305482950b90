"""LlamaIndex components over the shared token budget."""

from budget_plugins.llama_index.chat_engine import BudgetChatEngine
from budget_plugins.llama_index.events import BudgetEventHandler, BudgetReportEvent
from budget_plugins.llama_index.node_parser import BudgetNodeParser
from budget_plugins.llama_index.postprocessor import BudgetPostprocessor
from budget_plugins.llama_index.retriever import BudgetRetriever

__all__ = [
    "BudgetChatEngine",
    "BudgetEventHandler",
    "BudgetNodeParser",
    "BudgetPostprocessor",
    "BudgetReportEvent",
    "BudgetRetriever",
]
