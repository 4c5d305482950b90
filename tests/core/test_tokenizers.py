import json
import pickle
import subprocess
import sys
from types import SimpleNamespace

import pytest
import tiktoken
import tokenizers
from transformers import PreTrainedTokenizerFast

from budget_plugins import Budget, InvalidInputError, Packer, Tokenizer, UnknownModelError
from budget_plugins.core.tokenizer import as_tokenizer
from tests.recount import count, encoding
from tests.texts import chat, corpus, passages, prose

CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}role of {{ m.role }} : {{ m.content }} end of message {% endfor %}"
    "{% if add_generation_prompt %}role of assistant :{% endif %}"
)


def count_words(text):
    return len(text.split())


@pytest.fixture
def huggingface():
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="[UNK]"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=120, special_tokens=["[UNK]", "<s>"], show_progress=False
    )
    backend.train_from_iterator([prose(1, 50)], trainer)
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", 1)]
    )
    return PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", chat_template=CHAT_TEMPLATE)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base"])
@pytest.mark.parametrize("text", ["", "riverriver", "a <|endoftext|> b", "caf\udce9", "\ud83d\ude00", "鹤🦩"])
def test_counts_are_those_of_tiktoken(name, text, fast):
    assert Tokenizer(name, fast=fast).count(text) == count(text, name)


def test_a_million_blanks_do_not_panic():
    assert 7_000 < Tokenizer(fast=False).count(" " * 1_100_000 + "x") < 10_000


def test_first_use_needs_no_network_no_framework_and_leaves_the_environment_alone():
    script = """
import os, socket, sys
socket.socket.connect = socket.getaddrinfo = None
before = dict(os.environ)
import budget_plugins as bp
assert not {"numpy", "tiktoken", "pydantic"} & set(sys.modules)
assert bp.Tokenizer("o200k_base", fast=False).count("river") == 1
bp.Packer(bp.Budget.for_model("gpt-4", reserve=8100)).pack(query="river", passages=["A river. " * 99])
assert not {"llama_index.core", "langchain_core", "nltk"} & set(sys.modules)
assert before == dict(os.environ)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("gpt-4o-mini", "o200k_base"),
        ("openai:gpt-4", "cl100k_base"),
        ("text-embedding-3-small", "cl100k_base"),
    ],
)
def test_an_openai_model_has_its_own_encoding(source, name):
    assert (Tokenizer(source).name, Tokenizer(source).estimated) == (name, False)


def test_a_model_with_no_public_tokenizer_is_an_adjustable_estimate():
    text = "river " * 99 + "river"
    assert (Tokenizer("claude-sonnet-4-5").estimated, Tokenizer("claude-sonnet-4-5").count(text)) == (
        True,
        130,
    )
    assert Tokenizer("claude-sonnet-4-5", safety_factor=1.1).count(text) == 110


def test_any_tiktoken_object_counts():
    bytes_only = tiktoken.Encoding(
        "bytes", pat_str=r"\S+|\s+", mergeable_ranks={bytes([i]): i for i in range(256)}, special_tokens={}
    )
    assert pickle.loads(pickle.dumps(Tokenizer(bytes_only))).count("é a") == 4
    assert Tokenizer(encoding("o200k_base")) == Tokenizer("o200k_base")


def test_a_hugging_face_tokenizer_counts_special_tokens_and_never_truncates(huggingface):
    text = prose(2)
    expected = len(huggingface(text)["input_ids"])
    huggingface.backend_tokenizer.enable_truncation(5)
    assert Tokenizer(huggingface).count(text) == expected > 5
    assert huggingface.backend_tokenizer.truncation["max_length"] == 5


def test_a_prompt_is_counted_through_the_chat_template(huggingface):
    packer = Packer(Budget(700, reserve=100, tokenizer=huggingface))
    packed = packer.pack(system="Be brief.", query="river?", passages=passages(corpus()), history=chat(9))
    prompt = huggingface.apply_chat_template(packed.messages, add_generation_prompt=True, tokenize=False)
    assert 500 < len(huggingface(prompt, add_special_tokens=False)["input_ids"]) == packed.tokens <= 600
    assert not packed.report.estimated


def test_a_local_model_lends_its_tokenizer_and_its_length(huggingface):
    huggingface.model_max_length = 2048
    budget = Budget.for_model(SimpleNamespace(tokenizer=huggingface), reserve=48)
    assert (budget.limit, budget.tokenizer) == (2000, Tokenizer(huggingface))


def test_identity_survives_pickling_and_json(huggingface, tmp_path):
    huggingface.save_pretrained(tmp_path)
    text = prose(3)
    for source in ("o200k_base", "claude-sonnet-4-5", count_words, len, huggingface, f"hf:{tmp_path}"):
        tokenizer = Tokenizer(source)
        for copy in (
            pickle.loads(pickle.dumps(tokenizer)),
            as_tokenizer(json.loads(json.dumps(tokenizer.to_dict()))),
        ):
            assert copy == tokenizer
            assert copy.count(text) == tokenizer.count(text)


def test_lambdas_are_told_apart_and_not_guessed_back():
    quarter, third = (Tokenizer(lambda text, n=n: len(text) // n) for n in (4, 3))
    assert quarter.to_dict() != third.to_dict()
    with pytest.raises(InvalidInputError, match="pass tokenizer= again"):
        as_tokenizer(quarter.to_dict())


def test_stored_data_cannot_name_a_standard_library_function():
    with pytest.raises(InvalidInputError, match="cannot be restored"):
        as_tokenizer({"source": {"function": "os:getenv"}})


@pytest.mark.parametrize(("source", "remedy"), [("no-such-model", "hf:"), ("gpt2", "get_encoding")])
def test_an_unknown_name_says_what_to_pass(source, remedy):
    with pytest.raises(UnknownModelError, match=remedy):
        Tokenizer(source)


def test_a_function_that_returns_tokens_is_refused():
    with pytest.raises(InvalidInputError, match="must return a count"):
        Tokenizer(str.split).count("two words")


def test_changing_one_setting_keeps_the_others():
    assert Tokenizer(Tokenizer(safety_factor=2), block_tokens=5).count("river") == 2
