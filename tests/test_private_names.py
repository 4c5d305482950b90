"""What we use of the frameworks beyond their public API. A failure here means that an upgrade moved it."""

import importlib
import inspect
import pkgutil

import pytest
from langchain_classic.chains import create_history_aware_retriever
from langchain_core.language_models import FakeListChatModel
from langchain_core.prompts import PromptTemplate
from langchain_core.retrievers import BaseRetriever
from llama_index.core import SummaryIndex
from llama_index.core.agent.workflow import ReActAgent
from llama_index.core.indices.query.query_transform.base import IdentityQueryTransform
from llama_index.core.retrievers import AutoMergingRetriever, QueryFusionRetriever, TransformRetriever

from budget_plugins.langchain import private as of_langchain
from budget_plugins.llama_index import private as of_llama_index
from tests.langchain_adapter.parts import STORE
from tests.llama_index_adapter.parts import INDEX, Recorder, WordHashEmbedding

HOOKS = {
    "langchain": {"_get_relevant_documents", "_aget_relevant_documents"},
    "llama_index": {
        *("_retrieve", "_aretrieve", "_postprocess_nodes", "_apostprocess_nodes"),
        *("_parse_nodes", "_aparse_nodes", "_postprocess_parsed_nodes"),
    },
}


@pytest.mark.parametrize("adapter", HOOKS)
def test_the_hooks_that_we_override_are_still_the_frameworks(adapter):
    package, seen = importlib.import_module(f"budget_plugins.{adapter}"), set()
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for _, ours in inspect.getmembers(importlib.import_module(found.name), inspect.isclass):
            for hook in HOOKS[adapter] & set(vars(ours)) if ours.__module__ == found.name else ():
                if any(hook in vars(base) for base in ours.__mro__ if base.__module__.startswith(adapter)):
                    seen.add(hook)
    assert seen == HOOKS[adapter]


def test_langchain_hands_k_to_a_search_that_declares_it():
    class Counting(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager, k=1):
            return STORE.similarity_search(query, k)

    assert of_langchain.takes_k(Counting())
    assert len(Counting().invoke("bridge", k=7)) == 7
    assert not of_langchain.takes_k(STORE.as_retriever())


def test_a_history_aware_retriever_is_told_by_its_run_name():
    model, prompt = FakeListChatModel(responses=["x"]), PromptTemplate.from_template("{input}")
    assert of_langchain.is_history_aware(create_history_aware_retriever(model, STORE.as_retriever(), prompt))
    assert not of_langchain.is_history_aware(STORE.as_retriever().with_config(run_name="mine"))


def test_a_react_agent_complains_in_the_words_that_we_look_for():
    source = inspect.getsource(ReActAgent)
    assert all(complaint in source for complaint in of_llama_index.REACT_COMPLAINTS)


def test_llama_index_keeps_its_counts_where_we_look():
    def counts(retriever, names):
        return [vars(retriever)[name] for name in names if name in vars(retriever)]

    hybrid = INDEX.as_retriever(similarity_top_k=7, sparse_top_k=8, hybrid_top_k=9)
    listed = SummaryIndex([]).as_retriever("embedding", embed_model=WordHashEmbedding(), similarity_top_k=7)
    fusion = QueryFusionRetriever([hybrid], llm=Recorder(), similarity_top_k=7)
    assert [counts(each, of_llama_index.COUNTS) for each in (hybrid, listed, fusion)] == [[7]] * 3
    assert counts(hybrid, of_llama_index.HYBRID_COUNTS) == [8, 9]
    assert vars(fusion)[of_llama_index.MEMBER_RETRIEVERS] == [hybrid]
    wrappers = (
        AutoMergingRetriever(hybrid, INDEX.storage_context),
        TransformRetriever(hybrid, IdentityQueryTransform()),
    )
    assert [counts(each, of_llama_index.INNER_RETRIEVERS) for each in wrappers] == [[hybrid]] * 2
