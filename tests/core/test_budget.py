import pickle

import pytest
from langchain_core.language_models import FakeListChatModel
from llama_index.core.llms import LLMMetadata, MockLLM

from budget_plugins import Budget, BudgetExceededError, InvalidInputError, UnknownModelError


class Named(FakeListChatModel):
    model_name: str = "in-house"
    responses: list = ["ok"]  # noqa: RUF012


def test_the_limit_is_the_usable_window_less_reserve_and_margin():
    assert Budget(8192, reserve=1024).limit == 7168
    assert Budget(window=10_000, reserve=0.1, margin=200, effective=0.7).limit == 5800
    assert Budget(100, reserve=0, effective=0.29).limit == 29


@pytest.mark.parametrize(
    "wrong",
    [
        *({"window": window} for window in (0, -5, 8.5, "8k", True)),
        *({"reserve": reserve} for reserve in (-1, 1000, 1.0, 0.0, 512.0, float("nan"), None)),
        *({"effective": share} for share in (0, 1.5, float("nan"))),
        {"margin": -1},
        {"tokenizer": 3},
    ],
)
def test_bad_settings_are_named(wrong):
    with pytest.raises(InvalidInputError, match=next(iter(wrong))):
        Budget(**{"window": 1000, "reserve": 100} | wrong)


def test_a_name_gives_the_window_and_the_tokenizer():
    budget = Budget.for_model("gpt-4o", reserve=1000)
    assert (budget.limit, budget.tokenizer.name, budget.tokenizer.estimated) == (127_000, "o200k_base", False)
    assert Budget.for_model("gpt-4o", reserve=0, window=9000).limit == 9000


def test_other_providers_are_estimated():
    assert Budget.for_model("anthropic:claude-sonnet-4-5", reserve=1).tokenizer.safety_factor == 1.3
    assert Budget.for_model("in-house", reserve=1, window=99, safety_factor=2).tokenizer.count("river") == 2


def test_a_langchain_model_speaks_for_itself():
    model = Named(profile={"max_input_tokens": 5000})
    assert Budget.for_model(model.bind(stop=["x"]), reserve=0).window == 5000
    assert (
        Budget.for_model(Named(model_name="gpt-4", profile={"max_input_tokens": 0}), reserve=0).window == 8192
    )


def test_fallbacks_get_the_smallest_window():
    model = Named(model_name="gpt-4o").with_fallbacks([Named(model_name="gpt-4")])
    assert Budget.for_model(model, reserve=0).window == 8192


def test_a_llama_index_model_speaks_for_itself():
    class Small(MockLLM):
        metadata = property(lambda self: LLMMetadata(context_window=3000, num_output=-1, model_name="gpt-4o"))

    budget = Budget.for_model(Small(), reserve=100)
    assert (budget.limit, budget.tokenizer.name) == (2900, "o200k_base")


@pytest.mark.parametrize("model", ["in-house", Named(), object()])
def test_an_unknown_model_says_what_to_pass(model):
    with pytest.raises(UnknownModelError, match="pass window="):
        Budget.for_model(model, reserve=100)


def test_budgets_and_errors_cross_processes():
    budget = Budget.for_model("claude-sonnet-4-5", reserve=0.1)
    assert pickle.loads(pickle.dumps(budget)) == budget
    error = pickle.loads(pickle.dumps(BudgetExceededError(10, {"system": 12}, "Shorten it.")))
    assert (error.limit, error.sections) == (10, {"system": 12})
