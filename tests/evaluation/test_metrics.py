import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_text_splitters import RecursiveCharacterTextSplitter
from llama_index.core import VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.node_parser import TokenTextSplitter

from budget_plugins import BudgetWarning, InvalidInputError, Passage, Splitter
from budget_plugins.evaluation import Dataset, Question, evaluate
from budget_plugins.langchain import BudgetRetriever, BudgetTextSplitter
from budget_plugins.llama_index import BudgetNodeParser
from tests.evaluation.material import BagOfWords, harbor
from tests.recount import count

TEXT = "".join(chr(0x4E00 + i) for i in range(100))
RANGES = st.lists(st.tuples(st.integers(0, 99), st.integers(1, 40)).map(lambda r: (r[0], min(100, sum(r)))))


class LlamaBagOfWords(BaseEmbedding):
    def _get_text_embedding(self, text):
        return BagOfWords().embed_query(text)

    _get_query_embedding = _aget_query_embedding = _get_text_embedding


def slices(ranges):
    return [Passage(TEXT[start:end], source="text", start=start) for start, end in ranges]


def returning(results):
    return RunnableLambda(lambda query: results)


@given(RANGES.filter(bool), RANGES)
def test_the_formulas_agree_with_sets_of_characters(evidence, retrieved):
    result = evaluate(
        Dataset({"text": TEXT}, [Question("?", evidence)]), retriever=returning(slices(retrieved))
    )
    e, held = ({i for start, end in own for i in range(start, end)} for own in (evidence, retrieved))
    both, r = len(e & held), sum(end - start for start, end in retrieved)
    assert (result.recall, result.precision, result.iou, result.f1) == pytest.approx(
        (both / len(e), both / (r or 1), both / (len(e) + r - both), 2 * both / (len(e) + r))
    )
    assert result.precision_omega is None


@pytest.mark.parametrize(
    ("chunks", "strict", "as_published"),
    [([(0, 20), (20, 40), (40, 100)], 10 / 20, 10 / 40), ([(0, 25), (15, 40), (40, 100)], 10 / 50, 10 / 40)],
)
def test_precision_omega_takes_the_chunks_that_touch_the_evidence(chunks, strict, as_published):
    dataset = Dataset({"text": TEXT}, [Question("?", [(20, 30)])])
    found = [
        evaluate(dataset, splitter=lambda _: slices(chunks), as_published=mode) for mode in (False, True)
    ]
    assert [result.precision_omega for result in found] == [strict, as_published]


@pytest.mark.parametrize(
    ("rest", "evidence"), [("Antidisestablishmentarianism", " is a word"), ("鹤", "🦩鹿")]
)
def test_tokens_can_be_the_unit(rest, evidence):
    dataset = Dataset({"text": rest + evidence}, [Question("?", [evidence])])
    result = evaluate(dataset, retriever=returning([rest + evidence]), unit="tokens")
    assert (result.recall, result.precision) == (1, count(evidence) / count(rest + evidence))


def test_the_same_offsets_in_another_corpus_are_no_evidence():
    dataset = Dataset({"a": "same words", "b": "same words"}, [Question("?", [(0, 4)], corpus="b")])
    found = [Document("same words", metadata={"source": f"docs/{n}.md", "start_index": 0}) for n in "ab"]
    assert [evaluate(dataset, retriever=returning([document])).recall for document in found] == [0, 1]


@pytest.mark.parametrize(
    "splitter",
    [
        Splitter(40),
        BudgetTextSplitter(chunk_size=40),
        BudgetNodeParser(chunk_size=40),
        RecursiveCharacterTextSplitter(chunk_size=200, chunk_overlap=0),
        TokenTextSplitter(chunk_size=200, chunk_overlap=0, separator="\n\n", tokenizer=list),
        lambda text: text.split("\n\n"),
        lambda text: [" \n".join(paragraph.split()) for paragraph in text.split("\n\n")],
    ],
)
def test_any_splitter_that_cuts_at_paragraphs_scores_the_same(splitter):
    dataset = harbor()
    paragraphs = [p for text in dataset.corpora.values() for p in text.split("\n\n")]
    shares = [
        (q.evidence[0][1] - q.evidence[0][0]) / len(p)
        for q, p in zip(dataset.questions, paragraphs, strict=True)
    ]
    result = evaluate(dataset, splitter=splitter, k=1)
    assert result.recall == 1
    assert result.precision == result.precision_omega == pytest.approx(sum(shares) / 8)


@pytest.mark.parametrize("overlap", [0, 15])
def test_repeated_chunks_are_placed_in_order(overlap):
    text = "Tea is ready. " * 12
    dataset = Dataset({"text": text}, [Question("tea", [(len(text) - 14, len(text) - 1)])])
    splitter = RecursiveCharacterTextSplitter(
        [". "], "end", chunk_size=28, chunk_overlap=overlap, add_start_index=True
    )
    assert evaluate(dataset, splitter=splitter).precision_omega == 13 / 27


def langchain_store(chunks):
    return InMemoryVectorStore.from_documents(chunks, BagOfWords()).as_retriever(search_kwargs={"k": 1})


def llama_index(nodes):
    return VectorStoreIndex(nodes, embed_model=LlamaBagOfWords()).as_retriever(similarity_top_k=1)


@pytest.mark.parametrize(
    "options",
    [
        {
            "splitter": RecursiveCharacterTextSplitter(chunk_size=200, chunk_overlap=0),
            "retriever": langchain_store,
        },
        {"splitter": BudgetTextSplitter(chunk_size=40), "retriever": langchain_store},
        {"splitter": BudgetNodeParser(chunk_size=40), "retriever": llama_index},
        {"splitter": Splitter(40), "embedding_model": BagOfWords(), "k": 1},
        {"splitter": Splitter(40), "embedding_model": LlamaBagOfWords(), "k": 1},
    ],
)
def test_either_frameworks_retriever_and_embeddings_give_the_same_scores(options):
    assert evaluate(harbor(), **options) == evaluate(harbor(), splitter=Splitter(40), k=1)


def test_a_ready_index_needs_no_offsets_and_an_excerpt_raises_its_precision():
    dataset = harbor()
    stock = langchain_store([Document(p) for text in dataset.corpora.values() for p in text.split("\n\n")])
    whole = evaluate(dataset, retriever=stock)
    excerpts = evaluate(dataset, retriever=BudgetRetriever(retriever=stock, max_tokens=12))
    assert whole.recall == excerpts.recall == 1
    assert excerpts.precision > 3 * whole.precision


def test_text_from_elsewhere_costs_precision_and_is_warned_of():
    dataset = Dataset({"text": TEXT}, [Question("?", [(0, 10)])])
    with pytest.warns(BudgetWarning, match="1 chunks or results are not verbatim"):
        assert evaluate(dataset, retriever=returning([TEXT[:10], "x" * 30])).precision == 0.25


def test_the_result_converts_and_displays():
    result = evaluate(harbor(), splitter=Splitter(40), k=1)
    assert result.to_dataframe()["iou"].mean() == pytest.approx(result.iou)
    assert len(json.loads(json.dumps(result.to_dict()))["questions"]) == 8
    assert "100.0%" in str(result)
    assert "100.0%" in result._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k is 0"),
        ({"unit": "words"}, "unit is 'words'"),
        ({"unit": "tokens", "tokenizer": len}, "where tokens end"),
        ({"splitter": Splitter}, "pass a Splitter"),
        ({"splitter": lambda text: []}, "no chunks"),
        ({"splitter": lambda text: text}, "pass a list"),
        ({"retriever": BagOfWords()}, "go in embedding_model"),
        ({"retriever": lambda query: ["text"]}, "is given the chunks"),
        ({"embedding_model": "a name"}, "embedding_model is of type str"),
        ({"retriever": langchain_store, "embedding_model": BagOfWords()}, "pass one of them"),
        ({"cache": {}}, "pass that too"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InvalidInputError, match=message):
        evaluate(harbor(), **options)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (Question("?", ["tea"]), "more than once"),
        (Question("?", ["coffee"]), "not in the corpus"),
        (Question("?", "or"), "pass a list"),
        (Question("?", [(5, 99)]), "no range"),
        (Question("?", (0, 3)), "neither a quotation"),
        (Question("?", []), "no evidence"),
        (Question(" ", ["or"]), "question is empty"),
        (Question("?", ["or"], corpus="other"), "no corpus 'other'"),
    ],
)
def test_a_bad_question_is_named(question, message):
    with pytest.raises(InvalidInputError, match=rf"questions\[0\].*{message}"):
        Dataset({"text": "tea or tea"}, [question])
