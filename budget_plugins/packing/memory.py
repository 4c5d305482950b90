"""Facts for the memory section: the user's own, and those searched from a store."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from budget_plugins.core.calls import Steps, function_call, method_call, retrieval_call
from budget_plugins.core.documents import as_passage, listed
from budget_plugins.core.passage import Passage
from budget_plugins.packing.policies import MemorySearch
from budget_plugins.packing.turns import RECORD_KEY

_UNINDEXED_ITEMS = 1000  # read from a LangGraph store that has no index, to be ranked here


def outdated(facts: Sequence[Passage]) -> list[int]:
    """The positions of the keyed facts that a later one replaces."""
    keys = [fact.metadata.get(RECORD_KEY) for fact in facts]
    latest = {key: position for position, key in enumerate(keys)}
    return [position for position, key in enumerate(keys) if key is not None and latest[key] != position]


def search(policy: MemorySearch, query: str) -> Steps[list[Passage]]:
    store = policy.store
    if hasattr(store, "list_namespaces"):
        return (yield from _search_langgraph(policy, query))
    if hasattr(store, "similarity_search"):
        call = method_call(store, "similarity_search", "asimilarity_search", query, k=policy.k)
    elif hasattr(store, "invoke"):
        call = method_call(store, "invoke", "ainvoke", query)
    elif hasattr(store, "retrieve"):
        call = retrieval_call(store, query)
    else:
        call = function_call(store, query)
    found = listed("memories", (yield call))[: policy.k]
    return [replace(as_passage(item), pinned=False) for item in found]


def _search_langgraph(policy: MemorySearch, query: str) -> Steps[list[Passage]]:
    from budget_plugins.scoring.lexical import relevance

    namespace = policy.namespace() if callable(policy.namespace) else policy.namespace
    items = yield method_call(policy.store, "search", "asearch", namespace, query=query, limit=policy.k)
    if len(items) < policy.k or items[0].score is not None:
        return [_fact(item) for item in items]
    items = yield method_call(policy.store, "search", "asearch", namespace, limit=_UNINDEXED_ITEMS)
    facts = [_fact(item) for item in items]
    scores = relevance(query, [fact.text for fact in facts])
    return [facts[index] for index in sorted(range(len(facts)), key=lambda i: -scores[i])[: policy.k]]


def _fact(item: Any) -> Passage:
    values = list(item.value.values())
    is_text = len(values) == 1 and isinstance(values[0], str)
    text = values[0] if is_text else json.dumps(item.value, ensure_ascii=False, default=str)
    return Passage(text, id=item.key)
