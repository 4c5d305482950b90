import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document
from llama_index.core.schema import NodeWithScore, TextNode

from budget_plugins import InvalidInputError, Passage
from budget_plugins.citations import verify_quote


@pytest.mark.parametrize(
    ("quote", "words"),
    [
        ("tea is ready", "tea  is\r\n\tready"),
        (" tea\nis ready ", "tea\u00a0is ready"),
        ('said "it\'s late" twice', "said “it’s late” twice"),
        ('dit "oui" hier', "dit « oui » hier"),
        ("“tea is ready”", "tea is ready"),
        ("caf\u00e9", "cafe\u0301"),
        ("final cooperation", "ﬁnal co\u00adoperation"),
        ("1990-95...", "1990–95…"),
        ("鹤鹿灯笼", "鹤鹿\n灯笼"),
    ],
)
def test_a_quotation_is_found_whatever_its_typography(quote, words):
    source = f"Unrelated. Then {words} and so on."
    citation = verify_quote(quote, Passage(source[11:], start=11))
    ((start, end, _),) = citation.spans
    assert source[start:end] == citation.text == words


@pytest.mark.parametrize(
    ("quote", "source"),
    [
        ("is legal", "is not legal"),
        ("legal", "illegal"),
        ("you can", "you can't go"),
        ("you can", "you can’t go"),
        ("5 million", "15 million"),
        ("5 million", "1.5 million"),
        ("$1,000", "$1,000,000"),
        ("5 degrees", "at -5 degrees"),
        ("102", "10²"),
        ("cafe", "caf\u00e9"),
        ("cafe", "cafe\u0301"),
        ("now here", "nowhere"),
        ("polish", "Polish"),
        ("tea", ""),
    ],
)
def test_other_words_are_not_verified(quote, source):
    citation = verify_quote(quote, source)
    assert citation.passage is None
    assert citation.problem


def test_a_later_whole_word_is_found():
    assert verify_quote("legal", "illegal, not legal").spans[0][:2] == (13, 18)


def test_a_quotation_cannot_hide_a_gap():
    excerpt = Passage("It rose […] by half.", spans=[(0, 7, 0), (50, 58, 12)])
    assert verify_quote("It rose by half.", excerpt).passage is None
    assert verify_quote("[…]", excerpt).passage is None
    assert verify_quote("by half", excerpt).spans == ((50, 57, 12),)


def test_any_frameworks_documents_are_searched():
    document = Document("Tea is ready.", metadata={"source": "a.md", "start_index": 5})
    node = NodeWithScore(node=TextNode(text="Rice is cold.", start_char_idx=20, end_char_idx=33))
    assert verify_quote("is ready", document).spans[0][:2] == (9, 17)
    assert verify_quote("is cold", node).spans[0][:2] == (25, 32)
    assert verify_quote("is cold", [document, node]).number == 2


@given(st.lists(st.text("abé1鹤“'ﬁ.", min_size=1), min_size=1), st.sampled_from([" ", "\n", " \t "]))
def test_a_text_quotes_itself(words, space):
    assert verify_quote(" ".join(["x", *words, "y"]), space.join(["Say", "x", *words, "y", "now"])).passage


@pytest.mark.parametrize("quote", ["", " \n", '""', None])
def test_an_empty_quotation_is_refused(quote):
    with pytest.raises(InvalidInputError, match="quote"):
        verify_quote(quote, "text")
