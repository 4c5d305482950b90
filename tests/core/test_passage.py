import dataclasses

import pytest
from langchain_core.documents import Document

from budget_plugins import InvalidInputError, Passage, Selector, Span, limits


def read(document):
    return Selector(100).select([document]).passages[0]


def test_a_passage_is_frozen_and_keeps_its_own_metadata():
    metadata = {"page": 3}
    passage = Passage("river", metadata=metadata, source="a.pdf", start=10)
    metadata["page"] = 4
    assert (passage.spans, passage.end, passage.document_id) == ((Span(10, 15, 0),), 15, "a.pdf#page=3")
    with pytest.raises(dataclasses.FrozenInstanceError):
        passage.text = "other"


def test_a_range_is_located_across_a_gap():
    passage = Passage("One. […] Two.", spans=[(10, 14, 0), (50, 54, 9)])
    assert passage.locate(2, 11) == (Span(12, 14, 2), Span(50, 52, 9))
    assert passage.locate(5, 8) == ()


@pytest.mark.parametrize(
    "wrong",
    [
        {"text": b"x"},
        {"score": float("nan")},
        {"start": -1},
        {"priority": "high"},
        {"metadata": []},
        {"spans": [(0, 9, 0)]},
    ],
)
def test_bad_fields_are_refused(wrong):
    with pytest.raises(InvalidInputError):
        Passage(**{"text": "river"} | wrong)


def test_stored_spans_part_a_header_from_the_text():
    passage = read(Document("[Title]\nriver", metadata={"start_index": 7, "budget_spans": "[[7, 12, 8]]"}))
    assert (passage.header, passage.text, passage.start) == ("[Title]\n", "river", 7)


@pytest.mark.parametrize(
    "metadata",
    [
        {"start_index": -1},
        {"budget_spans": "not json"},
        {"budget_spans": "[]"},
        {"budget_spans": "[[0, 500, 0]]"},
        {"budget_spans": "[[0, 5, 0]]", "start_index": 40},
    ],
)
def test_offsets_that_cannot_be_right_are_not_trusted(metadata):
    passage = read(Document("river", metadata=metadata))
    assert (passage.text, passage.spans) == ("river", ())


@pytest.mark.parametrize("name", ["candidates", "characters"])
def test_limits_refuse_clearly_and_can_be_raised(name, monkeypatch):
    monkeypatch.setattr(limits, name, 2)
    with pytest.raises(InvalidInputError, match=f"limits.{name}"):
        Selector(100).select(["a", "b", "c"])
    monkeypatch.setattr(limits, name, 3)
    assert len(Selector(100).select(["a", "b", "c"]).passages) == 3
