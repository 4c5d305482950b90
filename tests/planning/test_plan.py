import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from budget_plugins import Budget, BudgetExceededError, InvalidInputError, Passage
from budget_plugins.planning import plan
from tests.evaluation.material import small_embedder
from tests.recount import count, framed

PUBLISHED = Budget(32_000, reserve=800)
TEXT = " ".join(f"Ferry {i} leaves pier {i % 9} when the tide turns." for i in range(900))


@pytest.mark.parametrize(("size", "overlap", "chunks"), [(400, 50, 68), (800, 100, 34)])
def test_the_published_chunks_fit(size, overlap, chunks):
    result = plan(PUBLISHED, system=400, query=50, chunk_size=size, overlap=overlap)
    assert (result.retrieval_tokens, result.max_chunks) == (30_750, chunks)


def test_the_margin_and_the_effective_window_come_off():
    assert plan(Budget(32_000, reserve=800, margin=200), system=400, query=50).retrieval_tokens == 30_550
    open_model = plan(Budget(32_000, reserve=800, effective=0.7), system=400, query=50)
    assert (open_model.retrieval_tokens, open_model.chunk_size) == (22_400 - 1250, 768)


@pytest.mark.parametrize(
    ("window", "expected"),
    [(7000, (384, 50, 12)), (8000, (768, 100, 6)), (16_384, (768, 100, 6)), (32_000, (4096, 0, 3))],
)
def test_each_window_gets_its_typical_values_where_they_fit(window, expected):
    result = plan(Budget(window, reserve=512))
    assert (result.chunk_size, result.overlap, result.k) == expected


def test_the_typical_small_values_are_lowered_until_they_fit_4k():
    roomy, tight = (plan(Budget(window, reserve=512), system=400, query=50) for window in (7000, 4096))
    assert roomy.k * roomy.chunk_size == 4608
    assert tight.k * (tight.chunk_size + tight.overlap) <= 4096 - 962
    assert 256 <= tight.chunk_size < 384
    assert 8 <= tight.k < 12
    assert "lowered from 12" in tight.reasons["k"]


@pytest.mark.parametrize(
    ("structure", "size", "overlap", "unit"),
    [("api_reference", 256, 25, "endpoint"), ("tutorial", 1024, 150, "heading"), ("faq", 512, 0, "question")],
)
def test_each_kind_of_corpus_gets_its_preset(structure, size, overlap, unit):
    result = plan(PUBLISHED, structure=structure)
    assert (result.chunk_size, result.overlap, result.splitter().structure) == (size, overlap, structure)
    assert unit in result.reasons["chunk_size"]


@given(
    st.integers(20, 300_000) | st.integers(20, 5000),
    st.sampled_from(["text", "faq", "tutorial", "api_reference"]),
    st.none() | st.integers(1, 40),
)
def test_a_recommendation_fits_or_is_refused_with_figures(window, structure, k):
    try:
        result = plan(Budget(window, reserve=10), structure=structure, k=k)
    except BudgetExceededError as error:
        assert error.required > error.limit
        return
    assert 0 < result.k * (result.chunk_size + result.overlap) <= window - 10
    assert result.k == (k or result.k)
    assert result.overlap < result.chunk_size


def test_a_reranker_is_advised_above_eight():
    assert [plan(PUBLISHED, k=k).rerank for k in (8, 9)] == [False, True]
    assert "fetch 20 to 50 and keep 5 to 8" in plan(PUBLISHED, k=9).reasons["rerank"]


def test_hops_are_whole_retrievals():
    sizes = {"chunk_size": 400, "overlap": 100, "k": 4}
    assert [plan(Budget(window, reserve=0), system=100, **sizes).hops for window in (6099, 6100)] == [2, 3]


def test_the_guess_at_recall_follows_its_formula_and_says_what_it_is():
    result = plan(PUBLISHED, chunk_size=500, k=5, corpus=500_000, concentration=40)
    assert result.recall_guess == pytest.approx(5 / 1000 * 40)
    assert "guess" in result.reasons["recall_guess"]
    assert plan(PUBLISHED, chunk_size=500, k=5, corpus=5000).recall_guess == 1
    assert plan(PUBLISHED).recall_guess is None


def test_a_corpus_fits_whole_up_to_the_last_token():
    for corpus in (TEXT, iter([TEXT]), count(TEXT)):
        assert plan(Budget(count(TEXT), reserve=0), corpus=corpus).fits_whole
    assert not plan(Budget(count(TEXT) - 1, reserve=0), corpus=TEXT).fits_whole


def test_a_cached_prompt_is_advised_under_200_000_tokens():
    reasons = [plan(Budget(10**6, reserve=0), corpus=n).reasons["fits_whole"] for n in (199_999, 200_000)]
    assert ["cached" in reason for reason in reasons] == [True, False]


def test_openai_embeddings_cap_a_chunk_at_8191():
    model = "text-embedding-3-small"
    assert plan(PUBLISHED, chunk_size=8000, overlap=191, embedding_model=model).max_chunks == 3
    with pytest.raises(InvalidInputError, match="reads only 8,191"):
        plan(PUBLISHED, chunk_size=8000, overlap=192, embedding_model=model)


def test_chunks_fit_both_the_embedder_and_the_llm():
    model = small_embedder(max_seq_length=256)
    result = plan(Budget(8192, reserve=512), embedding_model=model)
    chunks = [chunk.render() for chunk in result.splitter().split(TEXT)]
    assert result.chunk_size + result.overlap == 256
    assert max(len(model.tokenizer.encode(chunk)) for chunk in chunks) <= 256
    assert 200 < max(map(count, chunks)) <= 256


@pytest.mark.model
def test_minilm_caps_a_chunk_at_256():
    result = plan(PUBLISHED, embedding_model="sentence-transformers/all-MiniLM-L6-v2")
    assert result.chunk_size + result.overlap == 256


def test_real_text_leaves_what_the_packer_leaves():
    system, query = "Answer from the timetable alone. " * 20, "When does ferry 7 leave?"
    result = plan(Budget(2000, reserve=200), system=system, query=query)
    packed = result.packer(template="{text}").pack(system=system, query=query, passages=[TEXT[:400]])
    overhead = framed(packed.messages) - count(TEXT[:400])
    assert 0 <= (1800 - result.retrieval_tokens) - overhead <= 3


@pytest.mark.parametrize("window", [2048, 4096, 8192])
def test_one_plan_drives_all_three(window):
    asked = {"system": "Answer from the timetable.", "query": "When does ferry 7 leave?"}
    result = plan(Budget(window, reserve=400), **asked)
    chunks = result.splitter().split(TEXT, source="timetable.md")
    assert max(count(chunk.render()) for chunk in chunks) <= result.chunk_size + result.overlap
    selection = result.selector(strategy="whole").select(chunks)
    packed = result.packer(strategy="whole").pack(passages=chunks, **asked)
    assert len(selection.passages) == len(packed.passages) == result.k
    assert count(selection.text) <= result.retrieval_tokens
    assert framed(packed.messages) <= window - 400


def test_every_figure_has_a_reason_in_every_form():
    result = plan(PUBLISHED, chunk_size=400, overlap=50, corpus=10**6)
    data = json.loads(json.dumps(result.to_dict()))
    assert set(data) - {"window", "limit", "reasons"} == set(data["reasons"])
    assert "chunk_size=450" in str(result)
    assert "<table" in result._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"system": -1}, "system is -1"),
        ({"query": 1.5}, "query is 1.5"),
        ({"overlap": 50}, "needs chunk_size"),
        ({"chunk_size": 0}, "chunk_size is 0"),
        ({"k": 0}, "k is 0"),
        ({"structure": "pages"}, "structure is 'pages'"),
        ({"corpus": []}, "corpus's size"),
        ({"corpus": {"a": "text"}}, "pass a list"),
        ({"embedding_model": SimpleNamespace()}, "not known"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InvalidInputError, match=message):
        plan(PUBLISHED, **arguments)


def test_what_cannot_fit_is_an_error_with_the_figures():
    with pytest.raises(BudgetExceededError) as caught:
        plan(PUBLISHED, system=31_000, chunk_size=400)
    assert (caught.value.required, caught.value.limit) == (31_400, 31_200)


def test_a_large_window_keeps_its_tier_and_shows_the_smaller_setting():
    large = plan(Budget(128_000, reserve=1000), corpus=500_000)
    assert (large.chunk_size, large.k, large.smaller.chunk_size, large.smaller.k) == (4096, 3, 256, 8)
    assert "for 2,048 tokens a question in place of 12,288" in " ".join(str(large).split())
    assert (large.smaller.splitter().chunk_size, large.smaller.packer().k) == (256, 8)
    assert large.to_dict()["smaller"]["max_chunks"] == 127_000 // 256


@pytest.mark.parametrize(
    ("window", "options"),
    [(16_000, {}), (128_000, {"k": 2}), (128_000, {"chunk_size": 900}), (128_000, {"structure": "faq"})],
)
def test_no_smaller_setting_is_offered_against_the_users_own_or_in_a_small_window(window, options):
    assert plan(Budget(window, reserve=1000), **options).smaller is None


def test_auto_splits_each_document_by_its_own_structure_and_sizes_a_uniform_corpus_by_it():
    budget = Budget(16_000, reserve=1000)
    endpoint = Passage(
        "## GET /beds\n\nLists the beds.", source="api.md", metadata={"doc_type": "api_reference"}
    )
    mixed = plan(budget, structure="auto", corpus=iter([endpoint, "Plain words."]))
    assert mixed.chunk_size == plan(budget, structure="auto").chunk_size == 768
    assert mixed.splitter().split("# Beds\n\nLeeks.", source="a.md")[0].metadata["section"] == "Beds"
    assert plan(budget, structure="auto", corpus=[endpoint]).chunk_size == 256
