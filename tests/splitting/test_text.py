import base64
import json
import random
import textwrap
from itertools import pairwise

import pytest
import regex

from budget_plugins import BudgetExceededError, BudgetWarning, InvalidInputError, Splitter, Tokenizer
from tests.recount import count
from tests.splitting.promises import assert_sound
from tests.splitting.samples import LANGUAGES, in_language, prose

AWKWARD = {
    "numbered words": " ".join(f"lantern{i}" for i in range(40)),
    "double spaces": "".join(f"{i}  " for i in range(60)),
    "repeats": "Tea is ready. " * 24,
    "chinese": "鹤鹿灯笼橘园铜窗" * 6,
    "emoji": "🧑🏽\u200d🚀" * 6,
    "special token": "The log ended with <|endoftext|>. " * 4,
    "surrogate": "caf\udce9 menu of the day. " * 6,
}
UNBROKEN = {
    "base64": base64.b64encode(random.Random(0).randbytes(75_000)).decode(),
    "one letter": "a" * 100_000,
    "minified json": json.dumps([{"id": i, "ok": True} for i in range(5000)], separators=(",", ":")),
}


def sentences(text):
    return [chunk.text for chunk in Splitter(structure="sentences").split(text)]


@pytest.mark.parametrize("structure", ["text", "markdown", "faq", "api_reference", "sentences"])
@pytest.mark.parametrize("overlap", [0, 4])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_inputs_split_soundly(name, overlap, structure):
    chunks = Splitter(16, overlap, structure=structure).split(AWKWARD[name])
    assert_sound(AWKWARD[name], chunks, 16, overlap=overlap)


@pytest.mark.parametrize("name", UNBROKEN)
def test_text_without_boundaries_fills_its_chunks(name):
    chunks = Splitter(256).split(UNBROKEN[name])
    assert_sound(UNBROKEN[name], chunks, 256)
    assert min(count(chunk.text) for chunk in chunks[:-2]) > 0.9 * 256


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("blank", " \t\n")
def test_a_million_blanks_cause_no_panic(blank, fast):
    chunks = Splitter(256, tokenizer=Tokenizer(fast=fast)).split("a" + blank * 1_100_000 + "b")
    assert [chunk.text for chunk in chunks] == ["a", "b"]


@pytest.mark.parametrize(
    "structure", ["text", "markdown", "faq", "api_reference", "sentences", "pages", "auto"]
)
@pytest.mark.parametrize("text", ["", " \n\n "])
def test_blank_text_has_no_chunks(text, structure):
    assert Splitter(structure=structure).split(text) == []


@pytest.mark.parametrize("size", range(11, 20))
@pytest.mark.parametrize(
    "text", ["🧑🏽\u200d🚀" * 6, "🧑🏽\u200d🚀ab", "น้ำที่นี่" * 12, "e\u0301\u0323" * 40, "🇳🇴🇸🇪" * 9], ids=ascii
)
def test_a_grapheme_that_fits_is_not_cut(text, size):
    boundaries = {match.end() for match in regex.finditer(r"\X", text)}
    assert {chunk.end for chunk in Splitter(size).split(text)} <= boundaries


def test_a_grapheme_too_long_for_a_chunk_is_cut():
    text = "🧑🏽\u200d🚀"
    assert_sound(text, Splitter(4).split(text), 4)


def test_a_character_that_cannot_fit_is_an_error():
    with pytest.raises(BudgetExceededError, match=r"'鹤' at 0.*limit is 1\. Raise chunk_size"):
        Splitter(1).split("鹤🦩")


@pytest.mark.parametrize(
    "text",
    ["\n\n".join(["word " * 23 + "end."] * 5), "鹤鹿灯笼橘园铜窗" * 20, UNBROKEN["base64"][:600]],
    ids=["paragraphs", "chinese", "base64"],
)
def test_neighbours_overlap(text):
    chunks = Splitter(40, 10).split(text)
    assert len(chunks) > 2 and all(b.start < a.end for a, b in pairwise(chunks))


def test_a_paragraph_is_preferred_to_a_sentence():
    paragraphs = [prose(8, subject) for subject in ("pump", "tank", "seal")]
    assert [chunk.text for chunk in Splitter(100).split("\n\n".join(paragraphs))] == paragraphs


def test_a_short_paragraph_does_not_leave_a_chunk_empty():
    chunks = Splitter(100).split("\n\n".join([prose(2), prose(20)] * 5))
    assert sum(count(chunk.text) for chunk in chunks) / len(chunks) >= 80


def test_a_wrapped_line_is_not_a_paragraph():
    chunks = Splitter(64).split(textwrap.fill(prose(40), 33))
    assert all(chunk.text.endswith("check.") for chunk in chunks)


@pytest.mark.parametrize("length", range(7, 23))
def test_a_text_does_not_end_in_a_scrap(length):
    assert count(Splitter(70).split(prose(length) + " End.")[-1].text) >= 70 // 5


@pytest.mark.parametrize("language", LANGUAGES)
def test_sentences_end_in_every_script(language):
    assert sentences(in_language(language)) == LANGUAGES[language]


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Smith paid $3.50 at 5 p.m. on Jan. 5.", "He left."],
        ["Use a tool, e.g. The Wrench.", "See Fig. 2 by J. K. Lee et al. (2020)."],
        ["She moved to the U.S.", "Then the U.S. Navy hired her."],
        ["Acme Corp. Ltd. grew.", "So did I.", "It was luck."],
        ['"Really?" she asked.', "Wait... what?"],
        ["It was cited.[12]", "A line\nwraps here."],
    ],
)
def test_abbreviations_and_decimals_are_not_ends(expected):
    assert sentences(" ".join(expected)) == expected


def test_paragraphs_and_list_items_end_sentences():
    assert sentences("Title\n\nTo do:\n- oil\n- wait\n1. Run it") == [
        "Title",
        "To do:",
        "- oil",
        "- wait",
        "1. Run it",
    ]


def test_pages_are_measured_in_characters():
    text = prose(300)
    pages = Splitter(structure="pages").split(text)
    assert_sound(text, pages, 2000, overlap=500, measure=len)
    assert all(len(a.text) > 1900 and a.end - b.start > 400 for a, b in pairwise(pages[:-1]))


def test_a_cap_on_pages_says_what_it_leaves_out():
    every = Splitter(structure="pages").split(prose(300))
    with pytest.warns(BudgetWarning, match=f"after character {every[1].end} is left out"):
        assert Splitter(structure="pages", max_chunks=2).split(prose(300)) == every[:2]
    with pytest.raises(InvalidInputError, match=r"'a\.txt' has more than max_chunks=2"):
        Splitter(structure="pages", max_chunks=2, strict=True).split(prose(300), source="a.txt")
    assert Splitter(structure="pages", max_chunks=len(every), strict=True).split(prose(300)) == every
