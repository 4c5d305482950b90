"""Depth through LangChain's own wrappers, and on stores that are shaped like the hosted ones."""

import copy

import pytest
from langchain_classic.chains import create_history_aware_retriever, create_retrieval_chain
from langchain_classic.retrievers import (
    ContextualCompressionRetriever,
    EnsembleRetriever,
    MultiQueryRetriever,
)
from langchain_classic.retrievers.document_compressors import CrossEncoderReranker, DocumentCompressorPipeline
from langchain_classic.retrievers.document_compressors.cross_encoder import BaseCrossEncoder
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_core.vectorstores import VectorStore

from budget_plugins import InvalidInputError
from budget_plugins.langchain import BudgetRetriever
from tests.langchain_adapter.parts import STORE
from tests.texts import NEEDLE, QUESTION


class Shelves(BaseRetriever):
    """Like Azure AI Search's retriever, it passes `k` beside its search_kwargs."""

    k: int = 4
    search_kwargs: dict = {}  # noqa: RUF012
    most: int = 1000

    def _get_relevant_documents(self, query):
        return self.search(query, k=self.k, **self.search_kwargs)

    def search(self, query, k, room="hall"):
        if k > self.most:
            raise OverflowError(k)
        return [Document(f"Shelf {n} in the {room} holds {query}.") for n in range(k)]


class Pooled(VectorStore):
    """Like Elasticsearch, it refuses a k above its pool, which the scored search cannot change."""

    from_texts = None

    def similarity_search(self, query, k=4, fetch_k=50, **kwargs):
        return Shelves(most=fetch_k).search(query, k)

    def similarity_search_with_score(self, query, k=4, **kwargs):
        return [(document, 0.9) for document in self.similarity_search(query, k)]

    def _select_relevance_score_fn(self):
        return float


class ByLength(BaseCrossEncoder):
    def score(self, text_pairs):
        return [-len(text) for _, text in text_pairs]


def select(retriever, config=None, **options):
    return BudgetRetriever(retriever=retriever, max_tokens=2000, fetch_k=80, **options).select("jars", config)


def rewriter(*replies):
    return FakeListChatModel(responses=list(replies))


def configurable():
    return Shelves().configurable_fields(search_kwargs=ConfigurableField(id="where"))


def reranked(compressor):
    return ContextualCompressionRetriever(base_retriever=Shelves(), base_compressor=compressor)


RERANKER = CrossEncoderReranker(model=ByLength(), top_n=3)


@pytest.mark.parametrize(
    "inner",
    [
        Shelves(),
        Shelves().bind(k=2),
        Pooled().as_retriever(),
        Shelves().with_retry(),
        Shelves(most=0).with_fallbacks([Shelves()]),
        RunnableLambda(str.lower) | Shelves(),
        MultiQueryRetriever.from_llm(Shelves(), rewriter("pots")),
        reranked(RERANKER),
        reranked(DocumentCompressorPipeline(transformers=[RERANKER])),
        EnsembleRetriever(retrievers=[configurable(), configurable().with_retry()]),
    ],
)
async def test_depth_reaches_the_store_and_the_users_retriever_stays_as_it_was(inner):
    selection = select(inner)
    assert (len(selection.candidates), selection.report.notes) == (80, ())
    assert len(await BudgetRetriever(retriever=inner, max_tokens=2000).ainvoke("jars")) > 20
    assert len(inner.invoke("jars")) <= 4


def test_the_members_of_an_ensemble_are_configured():
    ensemble, in_attic = EnsembleRetriever(retrievers=[configurable()]), {"where": {"room": "attic"}}
    for selection in (
        select(ensemble, {"configurable": in_attic}),
        select(ensemble.with_config(configurable=in_attic)),
    ):
        assert ["attic" in candidate.text for candidate in selection.candidates] == [True] * 80


def test_a_scored_search_stays_within_the_stores_pool():
    selection = select(Pooled().as_retriever(), cutoff=0.5)
    assert (len(selection.candidates), selection.report.notes) == (50, ())


def test_each_rewritten_querys_best_results_come_first():
    selection = select(MultiQueryRetriever.from_llm(Shelves(), rewriter("pots\nurns")))
    assert [candidate.text for candidate in selection.candidates[:2]] == [
        "Shelf 0 in the hall holds pots.",
        "Shelf 0 in the hall holds urns.",
    ]


def test_a_refused_depth_sets_off_no_fallback_and_no_second_model_call():
    capped, spare = Shelves(most=10), Shelves(search_kwargs={"room": "cellar"})
    for inner in (
        capped.with_fallbacks([spare]),
        MultiQueryRetriever.from_llm(capped, rewriter("jars", "again")),
    ):
        selection = select(inner)
        assert [c.text for c in selection.candidates] == [d.page_content for d in capped.invoke("jars")]
        assert "refused a deeper search (OverflowError)" in str(selection.report)


def test_an_error_of_the_plain_call_passes_unchanged():
    with pytest.raises(OverflowError, match=r"^4$") as raised:
        select(Shelves(most=1))
    assert raised.value.__context__ is None


async def test_a_history_aware_retriever_drops_into_a_retrieval_chain():
    prompt = ChatPromptTemplate([("placeholder", "{chat_history}"), ("human", "{input}")])
    aware = create_history_aware_retriever(rewriter(QUESTION), STORE.as_retriever(), prompt)
    follow_up = {"input": "And when?", "chat_history": [("human", "Hello."), ("ai", "Hello.")]}
    retriever = BudgetRetriever(retriever=aware, max_tokens=60)
    chain = create_retrieval_chain(retriever, RunnableLambda(lambda values: "In 1931."))
    for found in (
        (await chain.ainvoke(follow_up))["context"],
        copy.copy(retriever).invoke({"input": QUESTION}),
    ):
        assert NEEDLE in " ".join(document.page_content for document in found)
    assert len(retriever.select(follow_up).candidates) > 4
    with pytest.raises(InvalidInputError, match="no question"):
        retriever.invoke({"text": QUESTION})
