import json
from dataclasses import replace

import pytest
from langchain_core.documents import Document
from langchain_text_splitters import RecursiveCharacterTextSplitter
from llama_index.core import Document as LlamaDocument
from llama_index.core.schema import TextNode

from budget_plugins import InvalidInputError, Splitter
from budget_plugins.evaluation import audit, evaluate
from budget_plugins.langchain import BudgetTextSplitter
from budget_plugins.llama_index import BudgetNodeParser
from tests.evaluation.material import harbor, small_embedder
from tests.recount import count

TEXT = " ".join(f"Lantern {i} hangs by gate {i * 1117}." for i in range(60))
MODEL = small_embedder(max_seq_length=64)


def failed(result):
    return [name for name, check in result.checks.items() if check.passed is False]


@pytest.mark.parametrize(
    ("kind", "method", "documents"),
    [
        (Splitter, "split_all", [TEXT, TEXT.upper()]),
        (
            BudgetTextSplitter,
            "split_documents",
            [Document(t, metadata={"source": "a"}) for t in (TEXT, TEXT.upper())],
        ),
        (BudgetNodeParser, "get_nodes_from_documents", [LlamaDocument(text=TEXT, metadata={"year": 2024})]),
    ],
)
def test_our_own_chunks_pass_every_check(kind, method, documents):
    chunks = getattr(kind.for_embedding(MODEL, chunk_overlap=8), method)(documents)
    result = audit(chunks, documents=documents, tokenizer=MODEL.tokenizer, embedding_model=MODEL)
    assert [check.passed for check in result.checks.values()] == [True] * 5, result


def test_counting_characters_for_an_embedder_is_caught():
    chunks = RecursiveCharacterTextSplitter(chunk_size=400, chunk_overlap=0).split_text(TEXT)
    result = audit(chunks, chunk_size=400, tokenizer=len, embedding_model=MODEL)
    assert not result
    assert failed(result) == ["tokenizer", "fit"]
    too_long = [i for i, chunk in enumerate(chunks) if len(MODEL.tokenizer.encode(chunk)) > 64]
    assert list(result.checks["fit"].offenders) == too_long


def test_a_nodes_metadata_counts_as_it_is_embedded():
    node = TextNode(text="Gate two is shut.", metadata={"tags": "plum " * 20})
    total = count(node.get_content("embed"))
    result = audit([node], chunk_size=total - 1)
    assert failed(result) == ["fit", "metadata"]
    assert result.checks["metadata"].value == (total - count(node.text)) / total
    node.excluded_embed_metadata_keys = ["tags"]
    assert audit([node], chunk_size=count(node.text))


def test_overlap_is_measured_even_without_offsets():
    result = audit([TEXT[:100], TEXT[20:120]], documents=[TEXT])
    assert (result.checks["overlap"].passed, result.checks["overlap"].value) == (False, 80 / 200)
    assert audit([TEXT[:100], TEXT[20:120]], documents=[TEXT], max_overlap_share=0.4).checks["overlap"].passed


def test_the_stock_splitters_lost_offsets_are_caught():
    stock = RecursiveCharacterTextSplitter(
        chunk_size=16, chunk_overlap=4, length_function=count, add_start_index=True
    )
    text = " ".join(f"lantern{i}" for i in range(40))
    chunks = stock.create_documents([text], [{"source": "a"}])
    wrong = [
        i for i, c in enumerate(chunks) if not text.startswith(c.page_content, c.metadata["start_index"])
    ]
    assert wrong
    assert list(audit(chunks, documents={"a": text}).checks["offsets"].offenders) == wrong


def test_shifted_offsets_are_caught():
    chunks = Splitter(64).split(TEXT, source="a")
    chunks[2] = replace(chunks[2], spans=[(chunks[2].start + 1, chunks[2].end + 1, 0)])
    assert audit(chunks, documents={"a": TEXT}).checks["offsets"].offenders == (2,)


def test_a_check_that_was_not_made_says_so():
    result = audit(["Gate two is shut."])
    checks = json.loads(json.dumps(result.to_dict()))["checks"]
    assert [name for name, check in checks.items() if check["passed"] is not None] == ["metadata"]
    assert str(result).count("not checked") == result._repr_html_().count("not checked") == 4


def test_no_chunks_is_an_error_not_a_pass():
    with pytest.raises(InvalidInputError, match="no chunks"):
        audit([])


@pytest.mark.model
def test_a_real_embedder_retrieves_and_audits():
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    assert evaluate(harbor(), splitter=Splitter(12), embedding_model=model, k=1).recall == 1
    assert failed(audit(Splitter(512).split(TEXT), tokenizer="gpt-4", embedding_model=model)) == [
        "tokenizer",
        "fit",
    ]
    assert audit(Splitter.for_embedding(model).split(TEXT), tokenizer=model.tokenizer, embedding_model=model)


def test_rows_of_one_file_do_not_overlap_though_their_offsets_restart():
    rows = [Document(TEXT[n:], metadata={"source": "gates.csv", "row": n}) for n in range(5)]
    assert audit(BudgetTextSplitter(64).split_documents(rows)).checks["overlap"].value == 0
    chunks = BudgetTextSplitter(64, 48).split_documents(rows[:1])
    for number, chunk in enumerate(chunks):
        chunk.metadata["serial"] = number
    assert failed(audit(chunks)) == ["overlap"]
