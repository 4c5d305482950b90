import pickle
import re

from budget_plugins import Splitter
from tests import recount
from tests.display.page import Page

TEXT = " ".join(f"Bed {n} is watered at dawn." for n in range(12))


def source_runs(page):
    """Without the labels, each of which is followed by a space."""
    runs = [run for run in page.runs if run.is_source]
    return [
        run
        for before, run in zip([None, *runs], runs, strict=False)
        if "b" not in run.tags and not (before and "b" in before.tags)
    ]


def test_the_source_stands_once_and_is_coloured_where_chunks_cover_it():
    chunks = Splitter(30, 10).split(TEXT)
    runs = source_runs(Page(chunks))
    assert "".join(run.text for run in runs) == TEXT
    covering = [sum(c.start <= at < c.end for c in chunks) for at in range(len(TEXT))]
    assert max(covering) == 2
    assert [run.fills for run in runs for _ in run.text] == covering
    assert all(("u" in run.tags) == (run.fills == 2) for run in runs)


def test_labels_count_the_header_too():
    chunks = Splitter(30, template="[{title}]\n{text}").split(TEXT, metadata={"title": "Beds"})
    labels = re.findall(r"#(\d+) · (\d+) tokens · \[Beds\]", Page(chunks).text)
    assert labels == [(str(i), str(recount.count(f"[Beds]\n{c.text}"))) for i, c in enumerate(chunks)]


def test_chunks_are_still_a_list_and_are_stored_as_a_plain_one():
    chunks = Splitter(30).split(TEXT)
    assert isinstance(chunks, list)
    assert repr(chunks) == repr(list(chunks))
    restored = pickle.loads(pickle.dumps(chunks))
    assert type(restored) is list
    assert restored == chunks


def test_chunks_of_another_text_are_not_drawn_over_this_one():
    chunks = Splitter(30).split(TEXT)
    chunks += Splitter(30).split("Something else.")
    assert chunks._repr_html_() is None


def test_a_list_changed_in_place_shows_what_it_now_holds():
    chunks = Splitter(30).split(TEXT)
    del chunks[0]
    chunks.reverse()
    coloured = [run.text for run in source_runs(Page(chunks)) if run.fills]
    assert coloured == [chunk.text for chunk in reversed(chunks)]


def test_no_chunks():
    assert Page(Splitter(30).split(" \n")).text == "0 chunks"
