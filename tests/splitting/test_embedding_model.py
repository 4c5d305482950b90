"""No chunk is truncated, by the count of the model's own tokenizer."""

import pickle

import pytest
from llama_index.core import Document
from llama_index.core.schema import MetadataMode

from budget_plugins import Splitter
from budget_plugins.langchain import BudgetTextSplitter
from budget_plugins.llama_index import BudgetNodeParser
from tests.splitting.promises import assert_sound
from tests.splitting.samples import API, FAQ, GUIDE, LANGUAGES, in_language

pytestmark = pytest.mark.model
NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = (
    GUIDE + FAQ + API + "\n\n".join(map(in_language, LANGUAGES)) + "\n\n" + "a-=+*" * 300 + "🦩 [SEP] " * 200
)


@pytest.fixture(scope="module")
def model():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(NAME, device="cpu")


def length(model, text):
    return len(model.tokenizer(text, truncation=False, verbose=False)["input_ids"])


def test_counting_in_another_tokenizer_would_be_truncated(model):
    assert max(length(model, chunk.render()) for chunk in Splitter(256).split(TEXT)) > 256


@pytest.mark.parametrize("structure", ["text", "markdown", "faq", "api_reference", "sentences"])
def test_the_model_reads_every_chunk_whole(model, structure):
    splitter = Splitter.for_embedding(
        model, chunk_overlap=30, structure=structure, template="{source}: {text}"
    )
    chunks = splitter.split(TEXT, source="guide.md")
    assert splitter.chunk_size == model.max_seq_length == 256
    assert_sound(TEXT, chunks, 256, overlap=32, measure=lambda text: length(model, text), markdown=True)
    assert max(length(model, chunk.render()) for chunk in chunks) > 240
    for chunk in chunks:
        assert model.preprocess([chunk.render()])["input_ids"].shape[1] == length(model, chunk.render())


def test_both_adapters_take_the_model_or_its_name(model):
    assert max(length(model, text) for text in BudgetTextSplitter.for_embedding(NAME).split_text(TEXT)) <= 256
    parser = BudgetNodeParser.for_embedding(model, structure="markdown", llm_tokenizer="cl100k_base")
    documents = [Document(text=TEXT, metadata={"title": "Pumps"})]
    nodes = parser(documents)
    assert max(length(model, node.get_content(MetadataMode.EMBED)) for node in nodes) <= 256
    for restored in (BudgetNodeParser.from_json(parser.to_json()), pickle.loads(pickle.dumps(parser))):
        assert restored(documents) == nodes
