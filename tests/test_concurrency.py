"""One shared component gives the serial results under 32 threads and 500 concurrent async calls."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents.middleware import ModelRequest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableLambda

from budget_plugins import Budget, Folding, Monitor, Packer, Relevance, Selector
from budget_plugins.langchain import BudgetMiddleware, BudgetRetriever
from budget_plugins.llama_index import BudgetRetriever as NodeRetriever
from tests.langchain_adapter.parts import DOCUMENTS
from tests.llama_index_adapter.parts import INDEX
from tests.texts import chat, prose, tool_round

BUDGET = Budget(700, reserve=100)
QUERIES = [prose(i, 1) for i in range(20)]


def langchain_retriever():
    retriever = BudgetRetriever(retriever=RunnableLambda(lambda query: DOCUMENTS[:8]), max_tokens=100)
    return retriever.invoke, retriever.ainvoke


def llama_index_retriever():
    retriever = NodeRetriever(INDEX.as_retriever(), max_tokens=100, fetch_k=5)
    return retriever.retrieve, retriever.aretrieve


def packer():
    shared = Packer(BUDGET, history_policies=[Folding(max_tokens=60), Relevance()])

    def parts(query):
        return {"query": query, "passages": DOCUMENTS[:6], "history": chat(10 + QUERIES.index(query))}

    return lambda query: shared.pack(**parts(query)), lambda query: shared.apack(**parts(query))


def middleware():
    shared = BudgetMiddleware(BUDGET)

    def request(query):
        messages = [*chat(8), {"role": "user", "content": query}, *tool_round("a", [prose(1, 60)])]
        return ModelRequest(model=FakeListChatModel(responses=[]), messages=convert_to_messages(messages))

    async def sent(request):
        return request.messages

    return (
        lambda query: shared.wrap_model_call(request(query), lambda request: request.messages),
        lambda query: shared.awrap_model_call(request(query), sent),
    )


@pytest.mark.parametrize("build", [langchain_retriever, llama_index_retriever, packer, middleware])
async def test_a_shared_component_gives_the_serial_results(build, capfd):
    serial = list(map(build()[0], QUERIES))
    call, acall = build()
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(call, QUERIES * 8)) == serial * 8
    assert await asyncio.gather(*map(acall, QUERIES * 25)) == serial * 25
    assert capfd.readouterr() == ("", "")


def test_a_monitor_loses_nothing_between_threads():
    monitor = Monitor()
    reports = [Selector(limit).select(DOCUMENTS[:2]).report for limit in (50, 5000)]
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(monitor.record, reports * 1000))
    assert (monitor.summary()["reports"], monitor.summary()["truncation_rate"]) == (2000, 0.5)
