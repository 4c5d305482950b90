import json

import pytest

from budget_plugins.cli import main
from tests.recount import count

PLAN = "plan --window 32000 --system 400 --query 50 --reserve 800 --chunk-size 400 --overlap 50"
HEADROOM = (
    "headroom --window 200000 --instruction-words 1200 --passages 6 --passage-words 450 --turn-words 140 "
    "--reserve 0.1"
)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.mark.parametrize(
    ("line", "figures"),
    [
        (PLAN, {"retrieval_tokens": 30_750, "max_chunks": 68}),
        (HEADROOM, {"passage_tokens": 3780, "occupied": 25_460, "free": 174_540}),
        (HEADROOM, {"growth": 3976, "turns": 43, "comfortable_turns": 34}),
    ],
)
def test_the_published_figures_are_printed_for_people_and_for_scripts(run, line, figures):
    assert {f"{figure:,}" for figure in figures.values()} <= set(run(line)[1].split())
    assert figures.items() <= json.loads(run(f"{line} --json")[1]).items()


def test_plan_takes_a_model_and_counts_a_corpus(run, tmp_path):
    text = "Der Fährmann wartet am Kai. " * 300
    (tmp_path / "faq.md").write_text(text, "utf-16")
    result = json.loads(run("plan --model gpt-4o --reserve 0.1 --structure faq --corpus . --json")[1])
    assert (result["window"], result["chunk_size"], result["fits_whole"]) == (128_000, 512, True)
    assert f"{count(text, 'o200k_base'):,} tokens" in result["reasons"]["fits_whole"]


def test_headroom_reads_logs_and_a_sample(run, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'\xef\xbb\xbf1000\r\n\r\n{"usage": {"prompt_tokens": 1700}}\r\n')
    (tmp_path / "sample.txt").write_text("one two three")
    result = json.loads(run(f"{HEADROOM} --logs a.jsonl --sample sample.txt --json")[1])
    assert (result["growth"], result["tokens_per_word"]) == (700, 1)
    assert json.loads(run(f"{HEADROOM} --no-keep-passages --json")[1])["growth"] == 196 + 60


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan --reserve 800", "--window or --model"),
        ("plan --window 1000 --reserve 800 --system 400", "the limit is 200"),
        ("headroom --window 9000 --reserve 800 --logs bad.jsonl", "bad.jsonl, line 2"),
        ("headroom --window 9000 --reserve 800 --logs absent.jsonl", "does not exist"),
    ],
)
def test_a_mistake_is_one_line_on_stderr(run, tmp_path, line, message):
    (tmp_path / "bad.jsonl").write_text("100\nlots\n")
    status, out, error = run(line)
    assert (status, out, error.count("\n")) == (1, "", 1)
    assert message in error
