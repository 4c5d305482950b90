"""Everything that we read of LangChain beyond its public API and its documented hooks for subclasses.

tests/test_private_names.py fails when one of these moves.
"""

import inspect
from typing import Any

from langchain_core.retrievers import BaseRetriever

_HISTORY_AWARE_RUN_NAME = "chat_retriever_chain"


def takes_k(retriever: BaseRetriever) -> bool:
    """Whether `invoke(query, k=...)` reaches the retriever's search."""
    return "k" in inspect.signature(retriever._get_relevant_documents).parameters


def is_history_aware(runnable: Any) -> bool:
    """Whether `create_history_aware_retriever` made it. Only the name that it gives the run tells."""
    config = getattr(runnable, "config", None)
    return isinstance(config, dict) and config.get("run_name") == _HISTORY_AWARE_RUN_NAME
