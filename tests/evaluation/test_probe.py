import re

import pytest
from langchain_core.language_models import FakeListChatModel
from llama_index.core.llms import MockLLM

from budget_plugins import Budget, BudgetWarning, InvalidInputError
from budget_plugins.evaluation import probe
from tests.recount import encoding, framed

BUDGET = Budget(4000, reserve=100)


def needle(prompt):
    name = re.findall(r"code of the (\w+) locker\?", prompt)[-1]
    return re.search(rf"code of the {name} locker is (\d+)", prompt)


def remembering(tokens):
    """A model that sees only the end of its prompt."""

    def llm(prompt):
        found = needle(encoding().decode(encoding().encode(prompt)[-tokens:]))
        return found[1] if found else "I cannot tell."

    return llm


def test_the_estimate_gives_a_budget_within_what_the_model_sees():
    result = probe(remembering(2300), BUDGET)
    assert result.length == int(3900 * 0.55)
    assert result.length - 4 <= Budget(4000, reserve=100, effective=result.effective).limit <= result.length
    assert all(attempt.found for attempt in result.attempts if attempt.depth == 1)
    assert len(result.to_dataframe()) == len(result.to_dict()["attempts"]) == 70


@pytest.mark.parametrize("haystack", [None, "Short. ", "灯笼挂在门前" * 3000])
def test_prompts_have_the_length_and_depth_that_was_asked_for(haystack):
    prompts = []
    result = probe(
        lambda prompt: prompts.append(prompt) or needle(prompt)[1],
        BUDGET,
        lengths=[1000, 3900],
        repeats=1,
        haystack=haystack,
    )
    assert result.effective == 1
    for attempt, prompt in zip(result.attempts, prompts, strict=True):
        assert 0.95 * attempt.length < framed([{"role": "user", "content": prompt}]) <= attempt.length
        assert needle(prompt).start() / len(prompt) == pytest.approx(attempt.depth, abs=0.2)


@pytest.mark.parametrize("llm", [FakeListChatModel(responses=["123456"]), MockLLM()])
def test_neither_guessing_nor_echoing_the_prompt_passes(llm):
    result = probe(llm, BUDGET, lengths=[2000], depths=[0.5])
    assert result.effective is None
    assert "not reliable" in str(result)


def test_a_refused_length_ends_the_probe_and_its_error_stays_text():
    def llm(prompt):
        if len(prompt) > 6000:
            raise ValueError("<b>too long</b>")
        return needle(prompt)[1]

    with pytest.warns(BudgetWarning, match="stopped at 3,000"):
        result = probe(llm, BUDGET, lengths=[900, 3000])
    assert (result.length, result.effective) == (900, 0.25)
    assert "&lt;b&gt;too long" in result._repr_html_()
    with pytest.raises(ValueError, match="too long"):
        probe(llm, BUDGET, lengths=[3000])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lengths": [3901]}, "above 3,900"),
        ({"lengths": [10]}, "cannot hold"),
        ({"depths": [50]}, "from 0 to 1"),
        ({"depths": []}, "at least one depth"),
        ({"haystack": " "}, "haystack is empty"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InvalidInputError, match=message):
        probe(remembering(100), BUDGET, **options)
