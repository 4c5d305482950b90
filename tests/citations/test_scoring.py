import json
import re

import pytest
from langchain_core.language_models import FakeListChatModel

from budget_plugins import InvalidInputError
from budget_plugins.citations import NLIJudge, ascore_citations, resolve, resolve_anthropic, score_citations

PASSAGES = ["Tea.", "Rice.", "Plums.", "Figs.", "Tea too."]


def has_the_words(premise, claim):
    return set(re.findall(r"\w+", claim.lower())) <= set(re.findall(r"\w+", premise.lower()))


def score(answer, judge=has_the_words, passages=PASSAGES):
    return score_citations(answer, resolve(answer, passages), judge=judge)


@pytest.mark.parametrize(
    ("answer", "recall", "precision"),
    [
        ("Tea [1].", 1, 1),
        ("Tea [2].", 0, 0),
        ("Tea.", 0, 0),
        ("", 0, 0),
        ("Tea [1]. Rice.", 1 / 2, 1),
        ("Tea [1][2].", 1, 1 / 2),  # padded
        ("Tea [1][5].", 1, 1),  # each is enough alone
        ("Tea, rice [1][2].", 1, 1),  # both are needed
        ("Tea, rice [1][2][3].", 1, 2 / 3),
        ("Tea, rice [1][5][2].", 1, 1 / 3),  # neither 1 nor 5 is enough alone, or needed
        ("Figs [1][2][3][4].", 0, 0),  # only three count
        ("Tea [1][2][3][4].", 1, 1 / 3),
        ("Tea [1][1][1][2].", 1, 1 / 2),
        ("Tea [1][9]. Rice [2].", 1 / 2, 1 / 3),
        ("Tea [1][2][3][9].", 0, 0),
        ("Tea. [1] Rice [2][3]. Figs [1]. Plums.", 2 / 4, 2 / 4),
        ("Tea [1].\n\n---\n```\nx = 1\n```", 1, 1),
    ],
)
def test_worked_cases(answer, recall, precision):
    scores = score(answer)
    assert (scores.recall, scores.precision) == pytest.approx((recall, precision))


def test_the_judge_sees_claims_without_markers_and_no_pair_twice():
    asked = []
    scores = score("Tea [1] is hot [2].", lambda *pair: asked.append(pair) or "Tea" in pair[0])
    assert asked == [(premise, "Tea is hot.") for premise in ("Tea.\nRice.", "Tea.", "Rice.")]
    assert json.loads(json.dumps(scores.to_dict()))["sentences"][0]["precise"] == [True, False]
    assert str(scores) == "citation recall 100% (1 of 1 sentences), precision 50%"


def test_anthropic_citations_are_judged_by_the_text_that_they_cite():
    cited = {"type": "char_location", "document_index": 0, "start_char_index": 0, "end_char_index": 4}
    answer = [
        {"type": "text", "text": t, "citations": [cited | {"cited_text": "Tea."}]} for t in ("Tea. ", "Rice.")
    ]
    scores = score_citations(answer, resolve_anthropic(answer, "Tea. Rice."), judge=has_the_words)
    assert [verdict.supported for verdict in scores.sentences] == [True, False]


async def test_a_language_model_or_a_coroutine_can_judge():
    async def judge(premise, claim):
        return has_the_words(premise, claim)

    answer = "Tea [1]. Figs [2]."
    for each in judge, FakeListChatModel(responses=["**Yes**", "no."]):
        assert (await ascore_citations(answer, resolve(answer, PASSAGES), judge=each)).recall == 0.5


@pytest.mark.parametrize(
    "judge", [None, "nli", lambda p, c: 0.2, lambda p, c: "no", FakeListChatModel(responses=["Nothing"])]
)
def test_a_judge_must_say_yes_or_no(judge):
    with pytest.raises(InvalidInputError, match="judge"):
        score("Tea [1].", judge)


def test_passages_in_place_of_citations_are_refused():
    with pytest.raises(InvalidInputError, match="resolve"):
        score_citations("Tea [1].", PASSAGES, judge=has_the_words)


@pytest.mark.model
class TestRealModel:
    FACTS = ("The bridge opened in 1932 and is made of steel.", "Koalas sleep for most of the day.")

    @pytest.mark.parametrize(
        ("answer", "recall", "precision"),
        [
            ("The bridge is made of steel [1]. Koalas sleep a lot [2].", 1, 1),
            ("The bridge is made of wood [1]. Koalas sleep a lot [1].", 0, 0),
            ("The bridge opened in 1932 [1][2].", 1, 0.5),
        ],
        ids=["supported", "unsupported", "padded"],
    )
    def test_citations_are_judged(self, answer, recall, precision):
        scores = score(answer, NLIJudge(), self.FACTS)
        assert (scores.recall, scores.precision) == (recall, precision)

    def test_the_end_of_a_long_premise_is_read(self):
        judge, claim = NLIJudge(), "The bridge opened in 1932."
        filler = " ".join(f"Koala number {n} sleeps in a tree." for n in range(80))
        assert len(judge.model.tokenizer.encode(filler)) > 512
        assert judge(f"{filler}\n\n{self.FACTS[0]}", claim)
        assert not judge(filler, claim)
        assert not judge("", claim)
        with pytest.raises(InvalidInputError, match="no room"):
            judge(claim, filler)

    def test_other_models_are_refused(self):
        with pytest.raises(InvalidInputError, match="entailment"):
            NLIJudge("cross-encoder/ms-marco-MiniLM-L6-v2")
        with pytest.raises(InvalidInputError, match="NLIJudge"):
            score("Tea [1].", NLIJudge().model)
