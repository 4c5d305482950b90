from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from budget_plugins import Splitter
from budget_plugins.splitting.structures import STRUCTURES
from tests.recount import count
from tests.splitting.promises import assert_nested, assert_sound
from tests.splitting.strategies import ENCODINGS, texts

pytestmark = pytest.mark.filterwarnings("ignore::budget_plugins.BudgetWarning")
TEMPLATES = st.sampled_from(["{text}", "[{title}] {text}", "{section}{text}river"])


@pytest.mark.parametrize("structure", STRUCTURES)
@settings(max_examples=40)
@given(texts(10), ENCODINGS, st.integers(16, 90), st.sampled_from([0, 0.1, 0.45]), TEMPLATES, st.booleans())
def test_chunks_fit_are_slices_and_cover_the_text(structure, text, name, size, share, template, nested):
    overlap = int(size * share)
    splitter = Splitter(
        size,
        overlap,
        structure=structure,
        tokenizer=name,
        template=template,
        parent_size=3 * size if nested else None,
    )
    chunks = splitter.split(text, metadata={"title": "A {b} lantern"})
    options = {
        "measure": len if structure == "pages" else partial(count, name=name),
        "markdown": structure not in ("text", "sentences", "pages"),
    }
    assert_sound(text, chunks, size, overlap=overlap, **options)
    if nested:
        assert_nested(text, chunks, 3 * size, **options)


@settings(max_examples=50)
@given(texts(10), st.integers(16, 60), st.integers(16, 60))
def test_two_limits_hold_each_in_its_own_tokens(text, size, llm_size):
    splitter = Splitter(
        size, 4, llm_chunk_size=llm_size, llm_tokenizer="o200k_base", llm_template="Note:{text}"
    )
    chunks = splitter.split(text)
    assert_sound(text, chunks, size, overlap=4)
    assert all(count("Note:" + chunk.text, "o200k_base") <= llm_size for chunk in chunks)


@settings(max_examples=50)
@given(texts(10), st.integers(8, 40))
def test_any_counting_function_is_obeyed(text, size):
    def erratic(text):  # neither additive nor monotonic
        return len(text) // 3 + 2 * (len(text) % 2)

    assert_sound(text, Splitter(size, 2, tokenizer=erratic).split(text), size, overlap=2, measure=erratic)
