import asyncio
import re
from collections import Counter

import pytest
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from llama_index.core.llms import CompletionResponse, MockLLM

from budget_plugins import BudgetWarning, InvalidInputError, Passage
from budget_plugins.evaluation import QuestionWriter, evaluate, load_dataset, sweep
from budget_plugins.evaluation.sampling import sample
from budget_plugins.evaluation.screening import fault_of, read_reply
from tests import recount


def log(first, last):
    return "\n\n".join(
        f"Buoy {n} was moored at a depth of {n + 500} fathoms by the autumn crew." for n in range(first, last)
    )


LOGS = {
    "long.md": "# Moorings of the northern approaches and their depths\n\n" + log(0, 90),
    "short.md": log(90, 100),
}


class Asker:
    def __init__(self, fails_after=None):
        self.prompts, self.fails_after = [], fails_after

    def __call__(self, prompt):
        if len(self.prompts) == self.fails_after:
            raise TimeoutError
        self.prompts.append(prompt)
        number = int(re.search(r"Buoy (\d+)", prompt)[1])
        return f"Question: How deep does buoy {number} lie?\nAnswer: {number + 500} fathoms"


def writer(llm=None, **options):
    return QuestionWriter(
        **{"llm": llm or Asker(), "cache": None, "count": 20, "model_name": "asker"} | options
    )


def test_each_question_has_the_exact_range_that_the_model_saw():
    asker = Asker()
    dataset = writer(asker, workers=1).write(LOGS)
    assert len(dataset.questions) == 20 and dataset.corpora == LOGS
    for question, prompt in zip(dataset.questions, asker.prompts, strict=True):
        ((start, end),) = question.evidence
        number = int(re.search(r"\d+", question.query)[0])
        assert LOGS[question.corpus][start:end] == log(number, number + 1)
        assert f"\n{log(number, number + 1)}\n" in prompt
        assert (question.answer, question.generated_by) == (f"{number + 500} fathoms", "asker")


@pytest.mark.parametrize(("count", "shares"), [(2, (1, 1)), (20, (18, 2)), (500, (90, 10))])
def test_every_source_is_asked_about_and_then_the_larger_more(count, shares):
    dataset = writer(count=count).write(LOGS)
    asked = Counter(question.corpus for question in dataset.questions)
    assert (asked["long.md"], asked["short.md"]) == shares
    assert ("only 100 passages" in dataset.notes[-1]) == (count == 500)


def test_the_pages_of_one_file_count_as_one_source():
    pages = [Document(log(n, n + 1), metadata={"source": "a.pdf", "page": n}) for n in range(30)]
    dataset = writer(count=2).write([*pages, Document(log(40, 41), metadata={"source": "b.md"})])
    assert {question.corpus.partition("#")[0] for question in dataset.questions} == {"a.pdf", "b.md"}


def test_text_that_recurs_is_asked_about_last():
    texts = {name: f"{log(0, 1)}\n\n{log(n, n + 1)}" for name, n in (("a", 1), ("b", 2))}
    assert {question.answer for question in writer(count=2).write(texts).questions} == {
        "501 fathoms",
        "502 fathoms",
    }


@pytest.mark.parametrize(
    "text",
    ["鹤在北岛筑巢并且每年春天都会回到同一个地方" * 60, "| heron | north isle |\n" * 300, "word " * 900],
)
def test_text_without_sentences_gives_short_passages(text):
    (passage,) = sample([Passage(text)], 1, seed=0)
    assert text[passage.start : passage.end] == passage.text and 40 <= len(passage.text.encode()) <= 720


def test_a_failed_run_resumes_and_a_larger_count_asks_only_for_the_rest(tmp_path):
    options = {"cache": tmp_path / "replies.sqlite", "workers": 1}
    with pytest.raises(TimeoutError):
        writer(Asker(fails_after=7), **options).write(LOGS)
    assert writer(**options).estimate(LOGS).requests == 13
    asker = Asker()
    dataset = writer(asker, count=30, **options).write(LOGS)
    assert len(asker.prompts) == 23
    assert dataset == writer(count=30).write(LOGS) != writer(count=30, seed=1).write(LOGS)


def test_the_estimate_counts_the_prompts_that_are_then_sent():
    asker = Asker()
    priced = writer(asker, model_name="gpt-4o-mini")
    estimate = priced.estimate(LOGS)
    assert asker.prompts == []
    priced.write(LOGS)
    framing = 7  # of one user message and the reply's start
    assert estimate.input_tokens == sum(recount.count(prompt) + framing for prompt in asker.prompts)
    assert estimate.cost == pytest.approx((estimate.input_tokens * 0.15 + 20 * 50 * 0.6) / 1e6)


def test_either_frameworks_model_and_an_async_function_write_the_same(capsys):
    class Completing(MockLLM):
        def complete(self, prompt, **kwargs):
            return CompletionResponse(text=Asker()(prompt))

    async def awaited(prompt):
        return Asker()(prompt)

    expected = writer().write(LOGS, show_progress=True)
    assert "20/20" in capsys.readouterr().err
    assert writer(RunnableLambda(Asker())).write(LOGS) == writer(Completing()).write(LOGS) == expected
    assert asyncio.run(writer(awaited).awrite(LOGS)) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "How deep is buoy 7?\nAnswer: 507",
        "Sure! Here is one:\n\n**Question:** How deep is buoy 7?\n\n**Answer:** 507",
        '1. "How deep is buoy 7?" Answer: "507"',
        "Q: How deep is buoy 7?\r\nA: 507\r\n",
        "<think>What should I ask? Answer: no idea</think>How deep is buoy 7?\nanswer: 507",
        '```json\n{"question": "How deep is buoy 7?", "answer": "507"}\n```',
    ],
)
def test_replies_are_read_as_models_write_them(reply):
    assert read_reply(reply) == ("How deep is buoy 7?", "507")


@pytest.mark.parametrize(
    ("reply", "passage", "fault"),
    [
        ("I cannot help with that.", log(7, 8), "with no question"),
        ("Why?", log(7, 8), "with no question"),
        ("Which buoy does the passage describe?", log(7, 8), "meaningless without the passage"),
        ("Buoy 7 was moored at a depth of 507 fathoms?", log(7, 8), "copied from the passage"),
        ("What is the capital of Peru?", log(7, 8), "not about the passage"),
        ("Who painted buoy 7?\nAnswer: Maria", log(7, 8), "not about the passage"),
        ("How far down is the seventh marker?\nAnswer: 507 fathoms", log(7, 8), None),
        ("Who saw to the passage of the bill?", "The whips got the bill through in May.", None),
        ("鹤在哪里筑巢？", "鹤每年春天在北岛筑巢。", None),
        ("Πού φωλιάζει ο ερωδιός;", "Ο ερωδιός φωλιάζει στο βόρειο νησί.", None),
    ],
)
def test_poor_questions_are_told_from_sound_ones(reply, passage, fault):
    assert fault_of(*read_reply(reply), passage) == fault


def test_what_was_left_out_is_counted():
    with pytest.warns(BudgetWarning, match="1 of 20 questions were kept. Left out: 19 repeated"):
        assert "19 repeated" in writer(lambda prompt: "Who moored the buoy?").write(LOGS).notes[0]
    with pytest.raises(InvalidInputError, match=r"20 with no question.*'No\.'"):
        writer(lambda prompt: "No.").write(LOGS)


def test_saved_questions_load_and_stay_marked(tmp_path):
    dataset = writer().write(LOGS)
    dataset.save(tmp_path)
    loaded = load_dataset(tmp_path)
    assert loaded == dataset
    for shown in (loaded, evaluate(loaded), sweep(loaded, budgets=[100], chunk_sizes=[64])):
        assert "20 questions (model-generated by asker)" in repr(shown)
        assert "model-generated by asker" in shown._repr_html_()


@pytest.mark.parametrize("options", [{"count": 0}, {"llm": "gpt-4o"}, {"cache": 3}, {"instruction": None}])
def test_bad_settings_are_refused(options):
    with pytest.raises(InvalidInputError, match=next(iter(options))):
        QuestionWriter(**{"llm": Asker(), "cache": None} | options)


@pytest.mark.parametrize("documents", [[], ["# A title", " "], "a folder"])
def test_documents_with_nothing_to_ask_are_refused(documents):
    with pytest.raises(InvalidInputError, match="documents"):
        writer().write(documents)
