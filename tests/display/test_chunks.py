import pickle
import re

import pytest
from langchain_core.documents import Document
from langchain_text_splitters import RecursiveCharacterTextSplitter
from llama_index.core import Document as LlamaDocument
from llama_index.core.ingestion import IngestionPipeline

from budget_plugins import InvalidInputError, Passage, Splitter, show
from budget_plugins.langchain import BudgetTextSplitter
from budget_plugins.llama_index import BudgetNodeParser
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
    assert source_runs(Page(chunks))[-1].text == "Something else."
    chunks.append(7)
    assert chunks._repr_html_() is None


def test_a_list_changed_in_place_shows_what_it_now_holds():
    chunks = Splitter(30).split(TEXT)
    del chunks[0]
    chunks.reverse()
    coloured = [run.text for run in source_runs(Page(chunks)) if run.fills]
    assert coloured == [chunk.text for chunk in reversed(chunks)]


def test_no_chunks():
    assert Page(Splitter(30).split(" \n")).text == "0 chunks"


def test_either_adapters_chunks_are_drawn_over_each_source():
    texts = {"beds.md": TEXT, "<b>.md": TEXT.replace("dawn", "dusk")}
    documents = BudgetTextSplitter(30, 10).split_documents(
        [Document(text, metadata={"source": name}) for name, text in texts.items()]
    )
    nodes = IngestionPipeline(transformations=[BudgetNodeParser(40, 10)]).run(
        documents=[LlamaDocument(text=text, metadata={"source": name}) for name, text in texts.items()]
    )
    rendered = [d.page_content for d in documents], [node.get_content("embed") for node in nodes]
    for chunks, views in zip((documents, nodes), rendered, strict=True):
        page = Page(chunks)
        assert "".join(run.text for run in source_runs(page)) == "".join(texts.values())
        assert re.findall(r"(\d+) tokens", page.text) == [str(recount.count(view)) for view in views]
        assert all(name in page.text for name in texts) and any(run.fills == 2 for run in page.runs)
        assert type(pickle.loads(pickle.dumps(chunks))) is list


def test_any_list_of_chunks_can_be_shown():
    chunks = Splitter(30).split(TEXT)
    assert f"{chunks[2].start - chunks[0].end} characters in none of these" in Page(show(chunks[::2])).text
    theirs = RecursiveCharacterTextSplitter(chunk_size=80, chunk_overlap=0).create_documents([TEXT])
    page = Page(show(theirs, tokenizer=len))
    assert [run.text for run in source_runs(page) if run.fills] == [chunk.page_content for chunk in theirs]
    assert f"#0 · {len(theirs[0].page_content)} tokens" in page.text
    with pytest.raises(InvalidInputError):
        show([1])


def test_records_that_share_a_source_and_offsets_are_not_drawn_as_one():
    rows = [Passage(text, start=0, source="a.csv") for text in ("leeks", "beans")]
    assert [run.text for run in source_runs(Page(show(rows))) if run.fills] == ["leeks", "beans"]
