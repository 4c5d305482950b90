"""What users have stored keeps loading. The fixtures are never regenerated: add new ones beside them."""

import json
from pathlib import Path

import pytest
from langchain_core.documents import Document
from llama_index.core import Document as LlamaDocument
from llama_index.core.schema import MetadataMode, TextNode

from budget_plugins import Selector
from budget_plugins.langchain import BudgetTextSplitter
from budget_plugins.llama_index import BudgetNodeParser
from tests.recount import count

pytestmark = pytest.mark.filterwarnings("ignore::budget_plugins.BudgetWarning")


def stored(name):
    path = Path(__file__).parents[1] / "fixtures" / f"splitting_{name}.json"
    return pytest.mark.parametrize(
        "case", json.loads(path.read_text(encoding="utf-8")), ids=lambda case: case["name"]
    )


def assert_traces(item, text):
    (passage,) = Selector(max_tokens=1000).select([item]).passages
    assert passage.spans and text[passage.start : passage.end] == passage.text


@stored("langchain")
def test_stored_documents_still_trace_to_their_source(case):
    for chunk in case["chunks"]:
        assert_traces(Document(**chunk), case["document"]["page_content"])
        assert all(isinstance(value, str | int | float) for value in chunk["metadata"].values())


@stored("langchain")
def test_documents_keep_their_ids_and_metadata(case):
    chunks = BudgetTextSplitter(**case["settings"]).split_documents([Document(**case["document"])])
    assert all(chunk.metadata.pop("budget_checksum") for chunk in chunks)  # the one key that came later
    assert [chunk.model_dump(exclude={"type"}) for chunk in chunks] == case["chunks"]


@stored("llama_index")
def test_stored_nodes_still_trace_to_their_source_and_fit(case):
    for node in map(TextNode.from_dict, case["nodes"]):
        assert_traces(node, case["document"]["text"])
        size = case["parser"]["parent_size"] or case["parser"]["chunk_size"]
        assert count(node.get_content(MetadataMode.LLM)) <= size


@stored("llama_index")
def test_stored_parsers_load_and_give_the_same_nodes(case):
    nodes = BudgetNodeParser.from_dict(case["parser"])([LlamaDocument(**case["document"])])
    assert [node.model_dump(include=set(case["nodes"][0])) for node in nodes] == case["nodes"]
