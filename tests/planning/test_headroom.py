import itertools
import json
import random

import pytest
from llama_index.core.base.llms.types import ChatMessage, ChatResponse

from budget_plugins import Budget, BudgetExceededError, InvalidInputError, Packer, Passage, SlidingWindow
from budget_plugins.planning import headroom
from tests.recount import count, framed

BUDGET = Budget(200_000, reserve=0.1)
PUBLISHED = {"instruction_words": 1200, "passages": 6, "passage_words": 450, "turn_words": 140}
VOCABULARY = ["ferry", "harbour", "timetable", "leaves", "the", "lighthouse", "at", "dawn", "quay", "and"]


def words(number, chance):
    return " ".join(chance.choices(VOCABULARY, k=number))


def test_the_six_published_numbers():
    result = headroom(BUDGET, **PUBLISHED)
    assert (result.passage_tokens, result.occupied, result.free) == (3780, 25_460, 174_540)
    assert (result.growth, result.turns, result.comfortable_turns) == (3976, 43, 34)
    assert "12.7%" in str(result)
    assert "174,540" in result._repr_html_()


def test_each_lever_gains_what_making_the_change_gains():
    levers = {lever.name: lever for lever in headroom(BUDGET, **PUBLISHED).levers}
    changed = {
        "source_links": headroom(BUDGET, **PUBLISHED, keep_passages=False),
        "fewer_passages": headroom(BUDGET, **PUBLISHED | {"passages": 3}),
        "smaller_reserve": headroom(Budget(200_000, reserve=0.05), **PUBLISHED),
    }
    for name, result in changed.items():
        assert (levers[name].turns, levers[name].gain) == (result.turns, result.turns - 43)
        assert result.turns > 43
    assert levers["folding"].turns is None
    assert "400-word summary every 20 turns" in levers["folding"].change


def test_folding_comes_sooner_where_twenty_turns_do_not_fit():
    assert "every 5 turns" in headroom(Budget(32_000, reserve=0.1), **PUBLISHED).levers[-1].change
    assert "folding" not in [lever.name for lever in headroom(Budget(8000, reserve=0.1), **PUBLISHED).levers]


def test_tokens_per_word_is_measured_from_a_sample():
    sample = "Паром уходит от причала на рассвете"
    assert headroom(BUDGET, turn_words=6, tokens_per_word=sample).tokens_per_word == pytest.approx(
        count(sample) / 6, abs=1e-4
    )


def converse(budget, keep_passages):
    """The requests that a real packer makes before it first has to cut anything."""
    chance, history, requests = random.Random(0), [], []
    system, packer = words(300, chance), Packer(budget, history_policies=[SlidingWindow(step=0)])
    for turn in itertools.count():
        passages = [Passage(words(150, chance), source=f"guides/route-{turn}-{i}.md") for i in range(3)]
        query = words(30, chance)
        packed = packer.pack(system=system, query=query, passages=passages, history=history)
        if any(entry.cause == "no_room" for entry in packed.report.entries):
            break
        requests.append(packed)
        # The packer strips its own passages from the history, so to keep them they go in as plain text.
        kept = {"role": "user", "content": "\n\n".join([*(p.text for p in passages), query])}
        history += [kept if keep_passages else packed.messages[-1]]
        history += [{"role": "assistant", "content": words(110, chance)}]
    return requests


@pytest.mark.parametrize(("keep_passages", "window"), [(True, 24_000), (False, 10_000)])
def test_the_forecast_holds_against_a_real_conversation(keep_passages, window):
    budget = Budget(window, reserve=0.1)
    requests = converse(budget, keep_passages)
    estimated = headroom(
        budget,
        instruction_words=300,
        passages=3,
        passage_words=150,
        turn_words=140,
        tokens_per_word=words(5000, random.Random(1)),
        keep_passages=keep_passages,
    )
    measured = headroom(budget, logs=requests[:10])
    assert len(requests) > 20
    assert estimated.comfortable_turns < len(requests)
    assert abs(estimated.turns - len(requests)) <= 2
    assert abs(measured.turns - len(requests)) <= 2
    assert measured.growth == pytest.approx(
        (framed(requests[9].messages) - framed(requests[0].messages)) / 9, abs=1
    )


@pytest.mark.parametrize(
    "logged",
    [
        lambda n: n,
        lambda n: {"tokens": n},
        lambda n: {"usage": {"prompt_tokens": n}},
        lambda n: ChatResponse(message=ChatMessage(), raw={"usage": {"prompt_tokens": n}}),
        lambda n: {"usage": {"input_tokens": 10, "cache_read_input_tokens": n - 10}},
        lambda n: {"messages": [{"role": "user", "content": " pier" * (n - 7)}]},
    ],
)
def test_logged_growth_replaces_the_estimate(logged):
    result = headroom(BUDGET, logs=[logged(n) for n in (1000, 1400, 2000)])
    assert (result.growth, result.free, result.turns) == (500, 179_000, 358)


def test_logs_of_several_conversations_are_pooled_and_restarts_are_named():
    result = headroom(BUDGET, **PUBLISHED, logs=[[6000, 11_000], [6000, 10_000, 16_000, 6000]])
    assert (result.growth, result.turns) == (5000, 34)
    assert "1 steps that shrank" in " ".join(result.notes)
    assert json.loads(json.dumps(result.to_dict()))["levers"][0]["name"] == "source_links"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "growth is not known"),
        ({"turn_words": 0}, "turn_words is 0"),
        ({"turn_words": 9, "passages": 3}, "go together"),
        ({"turn_words": 9, "tokens_per_word": 0}, "tokens_per_word is 0"),
        ({"turn_words": 9, "tokens_per_word": " "}, "no words"),
        ({"logs": [500]}, "do not grow"),
        ({"logs": [500, 500]}, "do not grow"),
        ({"logs": [{"size": 3}]}, "give its tokens"),
        ({"logs": "requests.jsonl"}, "pass a list"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InvalidInputError, match=message):
        headroom(BUDGET, **arguments)


def test_a_first_turn_that_cannot_fit_is_an_error_with_the_figures():
    with pytest.raises(BudgetExceededError, match="5,460 tokens are required"):
        headroom(Budget(4096, reserve=0), **PUBLISHED)
