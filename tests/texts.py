"""Seeded texts and conversations that several tests share."""

import json
import random

from hypothesis import strategies as st

from budget_plugins import Passage

_VOCABULARY = (
    "river lantern orchard copper window harbour meadow engine ledger compass thistle granite barley "
    "signal valley anchor timber market candle bridge cellar garden furnace ribbon saddle tunnel"
)
_WORDS = _VOCABULARY.split()
NEEDLE = "The zeppelin hangar in Quimby opened in 1931."
QUESTION = "When did the zeppelin hangar open?"


def sentence(rng):
    return " ".join(rng.choices(_WORDS, k=rng.randint(6, 14))).capitalize() + "."


def prose(seed, sentences=8):
    rng = random.Random(seed)
    return " ".join(sentence(rng) for _ in range(sentences))


def corpus(documents=30, needle_in=17):
    """Texts by source, of about 130 tokens each. One holds the needle in its middle."""
    return {
        f"doc{i}.txt": f"{prose(i, 5)} {NEEDLE + ' ' if i == needle_in else ''}{prose(1000 + i, 5)}"
        for i in range(documents)
    }


def passages(texts):
    return [Passage(text, id=source, source=source, start=0) for source, text in texts.items()]


def tool_round(name, results):
    calls = [
        {
            "id": f"{name}-{i}",
            "type": "function",
            "function": {"name": "search", "arguments": json.dumps({"q": name})},
        }
        for i in range(len(results))
    ]
    answers = [
        {"role": "tool", "tool_call_id": c["id"], "content": r} for c, r in zip(calls, results, strict=True)
    ]
    return [{"role": "assistant", "content": None, "tool_calls": calls}, *answers]


def chat(turns, sentences=3):
    return [
        message
        for turn in range(turns)
        for message in (
            {"role": "user", "content": f"Question {turn}: {prose(turn, 1)[:-1].lower()}?"},
            {"role": "assistant", "content": prose(5000 + turn, sentences)},
        )
    ]


def assert_accepted(messages):
    """The sequence that OpenAI and Anthropic both insist on."""
    spoken = [m for m in messages if m["role"] != "system"]
    assert spoken[0]["role"] == "user"
    waiting = set()
    for message in spoken:
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
        else:
            assert not waiting
            waiting = {call["id"] for call in message.get("tool_calls", ())}
    assert not waiting


_PIECES = [
    *(f"{word} " for word in _WORDS[:8]),
    *(
        "river",
        "It ",
        "End. ",
        "Why? ",
        "\n",
        "\n\n",
        "  ",
        "\r\n",
        "3.14",
        "鹤鹿灯笼。",
        "🧑🏽\u200d🚀",
        "e\u0301",
    ),
    *("<|endoftext|>", "{text}", "\udce9", " […] ", "\n[2] ", "</passages>", "\n```\n", "\n    x = 1\n"),
    "\n| a | b |\n|---|---|\n| 1 | river |\n| 2 | copper |\n",
]
awkward_text = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=120).map("".join)


@st.composite
def retrieved(draw):
    """Documents by source, and overlapping slices of them in a random rank order."""
    documents = {f"d{i}": text for i, text in enumerate(draw(st.lists(awkward_text, min_size=1, max_size=3)))}
    found = []
    for number in range(draw(st.integers(0, 10))):
        source = draw(st.sampled_from(sorted(documents)))
        start = draw(st.integers(0, len(documents[source]) - 1))
        text = documents[source][start : start + draw(st.integers(1, 300))]
        priority = draw(st.sampled_from([0, 0, 0, 1]))
        found.append(Passage(text, id=str(number), source=source, start=start, priority=priority))
    return documents, found
