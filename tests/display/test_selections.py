import pytest

from budget_plugins import Budget, Packer, Passage, Selector
from tests.display.page import Page

QUERY = "When do the vents close?"
CANDIDATES = [
    Passage("Tomatoes like a warm bed and deep water. The vents close at dusk. Basil hates a cold draft."),
    Passage("The shop sells twine, canes, labels and pots of every size that a grower could ask for."),
]


def marked(page):
    return [run.text for run in page.runs if run.is_source and run.fills]


def struck(page):
    return [run.text.strip() for run in page.runs if "del" in run.tags]


def test_delivered_text_is_marked_and_the_rest_is_struck_out_with_reasons():
    selection = Selector(max_tokens=18, strategy="truncate").select(CANDIDATES)
    page = Page(selection)
    assert (
        marked(page)
        == [selection.text]
        == ["Tomatoes like a warm bed and deep water. The vents close at dusk."]
    )
    assert struck(page) == ["Basil hates a cold draft.", CANDIDATES[1].text]
    for entry in selection.report.entries:
        assert f"Candidate {entry.position} · {entry.status}: {entry.reason}" in page.text


def test_an_excerpt_marks_exactly_its_source_ranges():
    text = " ".join(
        f"Bed {n} holds {'figs' if n % 7 == 3 else 'leeks and a row of beans'}." for n in range(20)
    )
    selection = Selector(max_tokens=30, strategy="excerpt").select([Passage(text, start=0)], query="figs")
    (passage,) = selection.passages
    assert len(passage.spans) > 1
    assert marked(Page(selection)) == [text[start:end] for start, end, _ in passage.spans]


def test_memory_and_history_are_not_taken_for_candidates():
    packed = Packer(Budget(500, reserve=0)).pack(
        query=QUERY,
        passages=CANDIDATES[:1],
        memory=["Grows figs.", "Lives by the sea."],
        history=[{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Good day."}],
    )
    page = Page(packed)
    assert marked(page) == [CANDIDATES[0].text]
    assert all(message["content"] in page.text for message in packed.messages)


def test_tool_calls_are_shown():
    call = {"id": "1", "type": "function", "function": {"name": "open_vents", "arguments": "{}"}}
    history = [
        {"role": "user", "content": [{"type": "text", "text": "Air the house."}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Done."},
    ]
    text = Page(Packer(Budget(500, reserve=0)).pack(history=history)).text
    assert all(words in text for words in ("Air the house.", "open_vents", "Done."))


@pytest.mark.parametrize("candidates", [[], [""], CANDIDATES])
def test_a_selection_of_nothing(candidates):
    page = Page(Selector(max_tokens=1, strategy="whole").select(candidates))
    assert page.bar == {"free: 1": 100}
    assert not marked(page)


def test_a_long_kept_passage_does_not_look_like_an_excerpt():
    text = " ".join(f"Bed {n} holds leeks." for n in range(200))
    page = Page(Selector(max_tokens=5000).select([text]))
    assert "kept" in page.text and "…" not in page.text and "[" not in page.text
    (remark,) = [run.text for run in page.runs if "i" in run.tags]
    hidden = len(text) - sum(len(run.text) for run in page.runs if run.is_source)
    assert remark == f"{hidden:,} characters not shown"
