import asyncio
import json

import pytest
from langchain_core.prompts import PromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_tests.integration_tests import RetrieversIntegrationTests

from budget_plugins import InvalidInputError
from budget_plugins.langchain import BudgetCallbackHandler, BudgetCompressor, BudgetRetriever
from tests.langchain_adapter.parts import DOCUMENTS, STORE, Events
from tests.recount import count
from tests.texts import NEEDLE, QUESTION, corpus


class TestStandardSuite(RetrieversIntegrationTests):
    retriever_constructor = BudgetRetriever
    retriever_query_example = QUESTION

    @property
    def retriever_constructor_params(self):
        return {"retriever": STORE.as_retriever(), "max_tokens": 2000}


class FirstFew(BaseRetriever):
    k: int = 4

    def _get_relevant_documents(self, query):
        return DOCUMENTS[: self.k]


def joined(documents):
    return "\n\n".join(document.page_content for document in documents)


@pytest.mark.parametrize(
    "inner",
    [
        STORE.as_retriever(),
        STORE.as_retriever(search_type="mmr"),
        STORE.as_retriever().with_config(tags=["x"]),
        FirstFew(),
    ],
)
def test_it_fetches_deeply_without_changing_the_users_retriever(inner):
    found = BudgetRetriever(retriever=inner, max_tokens=3000).invoke(QUESTION)
    assert 2900 < count(joined(found)) <= 3000
    assert len(inner.invoke(QUESTION)) == 4
    texts = corpus(120)
    for document in found:
        spans = json.loads(document.metadata["budget_spans"])
        assert ("start_index" in document.metadata) == (len(spans) == 1)
        for start, end, offset in spans:
            assert (
                document.page_content[offset : offset + end - start]
                == texts[document.metadata["source"]][start:end]
            )


def test_fetch_k_sets_the_depth():
    assert (
        len(BudgetRetriever(retriever=FirstFew(k=50), max_tokens=500, fetch_k=7).select(QUESTION).candidates)
        == 7
    )


def test_a_plain_runnable_is_called_as_it_is_and_the_report_says_so():
    retriever = BudgetRetriever(retriever=RunnableLambda(lambda query: DOCUMENTS), max_tokens=60)
    assert NEEDLE in joined(retriever.invoke(QUESTION))
    assert "cannot be asked for more" in str(retriever.select(QUESTION).report)
    assert all(document.metadata.keys() == {"source", "start_index"} for document in DOCUMENTS)


async def test_sync_async_and_batch_agree():
    retriever = BudgetRetriever(retriever=STORE.as_retriever(), max_tokens=300)
    queries = [QUESTION, "copper bridge"]
    expected = [retriever.invoke(query) for query in queries]
    assert retriever.batch(queries) == await retriever.abatch(queries) == expected


@pytest.mark.parametrize(
    "template",
    ["From {source}:\n{page_content}", PromptTemplate.from_template("From {source}:\n{page_content}")],
)
def test_the_consumers_template_and_separator_are_counted(template):
    retriever = BudgetRetriever(
        retriever=FirstFew(), max_tokens=900, template=template, separator="\n- - - -\n"
    )
    rendered = [f"From {d.metadata['source']}:\n{d.page_content}" for d in retriever.invoke("copper bridge")]
    assert 870 < count("\n- - - -\n".join(rendered)) <= 900


async def test_callbacks_and_config_reach_the_inner_retriever():
    inner = STORE.as_retriever().configurable_fields(search_kwargs=ConfigurableField(id="search"))
    retriever = BudgetRetriever(retriever=inner, max_tokens=3000)
    only_nines = {"search": {"filter": lambda document: "9" in document.metadata["source"]}}
    for call in (RunnableLambda(lambda q, config: retriever.invoke(q, config)).ainvoke, retriever.ainvoke):
        events = Events()
        found = await call(QUESTION, {"callbacks": [events], "tags": ["mine"], "configurable": only_nines})
        outer, nested = events.retrievals
        assert (nested["parent"], "mine" in nested["tags"]) == (outer["id"], True)
        assert len(found) > 4
        assert all("9" in document.metadata["source"] for document in found)
        assert [report["tokens"] for report in events.reports] == [count(joined(found))]


def test_reports_carry_text_only_on_request_and_feed_a_monitor():
    events, handler = Events(), BudgetCallbackHandler()
    for report_text in (False, True):
        retriever = BudgetRetriever(retriever=FirstFew(), max_tokens=100, report_text=report_text)
        retriever.invoke(QUESTION, {"callbacks": [events, handler]})
    assert ["zeppelin" in json.dumps(report) for report in events.reports] == [False, True]
    summary = handler.monitor.summary()
    assert (summary["reports"], summary["truncation_rate"]) == (2, 1)
    assert summary["utilization"] == summary["tokens_per_section"]["passages"] / 100 > 0.8


def test_a_cutoff_gets_the_scores_that_the_stock_retriever_discards():
    retriever = BudgetRetriever(retriever=STORE.as_retriever(), max_tokens=5000, cutoff=0.99)
    assert [document.id for document in retriever.invoke(DOCUMENTS[3].page_content)] == ["3"]


async def test_errors_and_cancellation_pass_through_unchanged():
    fault, started = KeyError("down"), asyncio.Event()

    def failing(query):
        raise fault

    async def hanging(query):
        started.set()
        await asyncio.Event().wait()

    retriever = BudgetRetriever(retriever=RunnableLambda(failing, afunc=hanging), max_tokens=10)
    with pytest.raises(KeyError) as raised:
        retriever.invoke(QUESTION)
    assert raised.value is fault
    task = asyncio.create_task(retriever.ainvoke(QUESTION))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_the_compressor_makes_the_same_selection():
    expected = BudgetRetriever(retriever=FirstFew(), max_tokens=200, fetch_k=30).invoke(QUESTION)
    compressor = BudgetCompressor(max_tokens=200)
    assert compressor.compress_documents(DOCUMENTS[:30], QUESTION) == expected
    assert await compressor.acompress_documents(DOCUMENTS[:30], QUESTION) == expected


@pytest.mark.parametrize("wrong", [{"max_tokens": -1}, {"fetchk": 5}, {"fetch_k": 0}, {"retriever": STORE}])
def test_bad_settings_are_named(wrong):
    with pytest.raises(InvalidInputError, match=next(iter(wrong))):
        BudgetRetriever(**{"retriever": FirstFew(), "max_tokens": 100} | wrong)
