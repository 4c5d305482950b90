import pickle

import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import FakeEmbeddings
from langchain_core.vectorstores import InMemoryVectorStore
from llama_index.core import Document as LlamaDocument
from llama_index.core import MockEmbedding, VectorStoreIndex

from budget_plugins import InvalidInputError, Passage, Splitter
from budget_plugins.enrichment import LateChunker
from budget_plugins.langchain import BudgetLateEmbeddings, BudgetTextSplitter
from budget_plugins.llama_index import BudgetLateChunker, BudgetNodeParser

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CITIES = [f"{city} is a capital on a river. Its people number millions." for city in ("Berlin", "Cairo")]
LOG = " ".join(f"Ship {n} docked at pier {n % 7} with {3 * n} crates." for n in range(60))


def load(name=MINILM, **options):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name, **options)


@pytest.fixture(scope="module")
def chunker():
    return LateChunker(MINILM)


def test_a_model_with_no_token_vectors_is_refused():
    with pytest.raises(InvalidInputError, match="no token vectors"):
        LateChunker(FakeEmbeddings(size=3))


@pytest.mark.model
class TestLateChunker:
    @pytest.mark.parametrize(
        "text", [CITIES[0], " \nCafé [SEP] 鹤鹿 🦩 naïve.\n", "a", "\u200b", "word " * 254]
    )
    def test_a_text_of_one_chunk_gets_the_models_own_vector(self, chunker, text):
        (vector,) = chunker.embed(text, Splitter(1000).split(text))
        assert vector == pytest.approx(chunker.model.encode(text).tolist(), abs=1e-5)

    @pytest.mark.parametrize("name", ["intfloat/e5-small-v2", "FacebookAI/roberta-base"])
    @pytest.mark.parametrize("include_prompt", [True, False])
    def test_so_it_does_with_a_prompt_a_projection_and_fewer_dimensions(self, name, include_prompt):
        from sentence_transformers.sentence_transformer.modules import Dense

        model = load(name, prompts={"document": "passage: ", "query": "query: "}, truncate_dim=8)
        model[1].include_prompt = include_prompt
        model.append(Dense(model[1].embedding_dimension, 16))
        (vector,) = LateChunker(model).embed(CITIES[0], Splitter().split(CITIES[0]))
        assert vector == pytest.approx(model.encode_document(CITIES[0]).tolist(), abs=1e-5)

    def test_a_pronoun_takes_its_meaning_from_the_text_before(self, chunker):
        chunks = Splitter(structure="sentences").split(CITIES[0])
        late, alone = chunker.embed(CITIES[0], chunks)[1], chunker.embed_alone([chunks[1].text])[0]
        query = chunker.embed_query("Berlin")
        assert np.dot(late, query) > np.dot(alone, query) + 0.2

    def test_windows_overlap_only_to_lend_context(self, chunker):
        words = ["tea", "rice", "ship", "pier", "king", "rain", "salt"] * 100  # a token each
        text, start = " ".join(words), len(" ".join(words[:250])) + 1
        straddling = Passage(" ".join(words[250:260]), start=start)

        def tokens(low, high):
            return chunker.model.encode(" ".join(words[low:high]), output_value="token_embeddings").numpy()[
                1:-1
            ]

        mean = np.concatenate([tokens(0, 254)[250:], tokens(214, 468)[40:46]]).mean(axis=0)
        (vector,) = LateChunker(chunker.model, window_overlap=40).embed(text, [straddling])
        assert vector == pytest.approx((mean / np.linalg.norm(mean)).tolist(), abs=1e-5)

    def test_order_overlap_and_origin_change_nothing(self, chunker):
        chunks = Splitter(40, 15).split(LOG)
        vectors = chunker.embed(LOG, chunks)
        assert chunker.embed(LOG, chunks[::-2]) == vectors[::-2]
        part = Passage(LOG, start=500)
        assert chunker.embed(part, Splitter(40, 15).split_all([part])) == vectors
        assert chunker.embed("", []) == []

    def test_bad_input_is_refused(self, chunker):
        with pytest.raises(InvalidInputError, match="not at characters"):
            chunker.embed(CITIES[1], Splitter().split(CITIES[0]))
        with pytest.raises(InvalidInputError, match="no exact offsets"):
            chunker.embed(LOG, ["Ship 0"])
        with pytest.raises(InvalidInputError, match="window_overlap"):
            LateChunker(chunker.model, window_overlap=254)

    @pytest.mark.parametrize("mode", ["cls", "lasttoken", ("mean", "max")])
    def test_a_model_that_does_not_pool_by_the_mean_is_refused(self, mode):
        model = load()
        model[1] = type(model[1])(384, pooling_mode=mode)
        with pytest.raises(InvalidInputError, match="use a mean-pooling model"):
            LateChunker(model)


@pytest.mark.model
class TestAdapters:
    @pytest.mark.parametrize("kind", ["memory", "chroma"])
    async def test_equal_texts_reach_a_store_with_their_own_vectors(self, chunker, kind, tmp_path):
        from langchain_chroma import Chroma

        embeddings = BudgetLateEmbeddings(chunker.model, splitter=BudgetTextSplitter(structure="sentences"))
        store = InMemoryVectorStore(embeddings)
        if kind == "chroma":
            store = Chroma(embedding_function=embeddings, persist_directory=str(tmp_path))
        documents = [Document(text, metadata={"source": text.split()[0]}) for text in CITIES]
        assert len(embeddings.add_to(store, documents)) == 4
        await embeddings.aadd_to(store, documents)
        assert embeddings.add_to(store, []) == []
        for city in "Berlin", "Cairo":
            found = store.similarity_search(city, k=9)
            assert [document.metadata["source"] == city for document in found] == [True, True, False, False]
        assert embeddings.embed_documents(["Tea."]) == chunker.embed_alone(["Tea."])

    def test_a_store_that_would_not_use_the_vectors_is_an_error(self, chunker):
        class Remote(InMemoryVectorStore):
            embeddings = None

        embeddings = BudgetLateEmbeddings(chunker.model, splitter=BudgetTextSplitter())
        with pytest.raises(InvalidInputError, match="built on these"):
            embeddings.add_to(InMemoryVectorStore(FakeEmbeddings(size=3)), [Document("Tea.")])
        with pytest.raises(InvalidInputError, match="without asking"):
            embeddings.add_to(Remote(FakeEmbeddings(size=3)), [Document("Tea.")])

    async def test_an_index_keeps_the_nodes_vectors(self, chunker):
        late = BudgetLateChunker(chunker.model, splitter=BudgetNodeParser(40))
        index = VectorStoreIndex.from_documents(
            [LlamaDocument(text=LOG)], transformations=[late], embed_model=MockEmbedding(384)
        )
        expected = chunker.embed(LOG, Splitter(40).split(LOG))
        assert list(index.vector_store.data.embedding_dict.values()) == expected
        for copy in pickle.loads(pickle.dumps(late)), BudgetLateChunker.from_json(late.to_json()):
            assert [node.embedding for node in await copy.acall([LlamaDocument(text=LOG)])] == expected
