"""The loopback provider serves the real clients, and refuses what the real providers refuse."""

import anthropic
import openai
import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from llama_index.core.agent.workflow import FunctionAgent

from tests.providers.anthropic_messages import BINDING_BETA
from tests.providers.exchange import Reply
from tests.recount import count

CLIENTS = ["chat_openai", "chat_openai_responses", "chat_anthropic"]
MANUAL = {"model": "claude-sonnet-4-5", "thinking": {"type": "enabled", "budget_tokens": 1024}}
LONG = "The kiln was fired twice. " * 100


def look(shelf: int) -> str:
    """Look at a shelf."""
    return f"Shelf {shelf} has jars."


def three_steps(provider, model, **script):
    """The question, and three rounds of calls and results."""
    provider.play(3, "look", lambda step: {"shelf": step}, **script)
    *messages, answer = create_agent(model, [look]).invoke({"messages": "Count the jars."})["messages"]
    assert answer.text == "Done."
    return messages


def refusal(provider, model, messages):
    """Why the request is refused, or None."""
    try:
        model.bind_tools([look]).invoke(messages)
    except (openai.BadRequestError, anthropic.BadRequestError) as error:
        assert provider.requests[-1].refusal.message == error.body.get("error", error.body)["message"]
        return provider.requests[-1].refusal.cause
    return None


def without(kinds, message):
    if isinstance(message.content, str):
        return message
    return message.model_copy(update={"content": [b for b in message.content if b["type"] not in kinds]})


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
def test_an_agent_runs_and_is_told_its_usage(provider, client, streaming):
    messages = three_steps(provider, getattr(provider, client)(streaming=streaming), parallel=2)
    assert [m.text for m in messages if m.type == "tool"] == [look(n) for n in (0, 0, 1, 1, 2, 2)]
    assert [bool(request.body.get("stream")) for request in provider.requests] == [streaming] * 4
    usage = messages[-3].usage_metadata
    assert usage["input_tokens"] == provider.requests[2].tokens
    assert usage["input_token_details"]["cache_read"] == provider.requests[1].tokens
    assert ("Step 2 comes next." in provider.requests[3].text) == (client != "chat_openai")


@pytest.mark.parametrize("streaming", [False, True])
async def test_a_llama_index_agent_runs(provider, streaming):
    provider.play(2, "look", lambda step: {"shelf": step}, answer="Two shelves.")
    agent = FunctionAgent(tools=[look], llm=provider.llama_index_openai(), streaming=streaming)
    assert str(await agent.run("Count the jars.")) == "Two shelves."
    assert look(1) in provider.requests[2].text


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
def test_the_factor_decides_what_overflows(provider, client, streaming):
    model, provider.window = getattr(provider, client)(streaming=streaming), 900
    assert model.invoke(LONG).usage_metadata["input_tokens"] == count(LONG) + 4
    provider.factor = 1.5
    with pytest.raises((openai.APIError, anthropic.BadRequestError)) as raised:
        model.invoke(LONG)
    if client == "chat_anthropic":
        assert "prompt is too long: 1058 tokens > 900 maximum" in str(raised.value)
    else:
        assert raised.value.code == "context_length_exceeded"


@pytest.mark.parametrize(
    ("client", "vendor", "window", "message"),
    [
        ("chat_openai", "openai", 650, r"705 tokens \(605 in the messages, 100 in the completion"),
        ("chat_openai", "vllm", 500, "at least 401 input tokens"),
        ("chat_openai", "llama.cpp", 500, r"request \(605 tokens\) exceeds the available context size"),
        ("chat_anthropic", "openai", 650, r"605 \+ 100 > 650"),
    ],
)
def test_other_wordings_of_an_overflow(provider, client, vendor, window, message):
    provider.vendor, provider.window = vendor, window
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match=message):
        getattr(provider, client)().invoke(" jar" * 601)


@pytest.mark.parametrize("client", CLIENTS)
def test_calls_and_results_must_pair(provider, client):
    model = getattr(provider, client)()
    question, call, result, *_ = three_steps(provider, model)
    assert refusal(provider, model, [question, call, result]) is None
    assert refusal(provider, model, [question, result]) == "pairing"
    assert refusal(provider, model, [question, call, question]) == "pairing"
    assert refusal(provider, model, [question, call, result, result]) == "pairing"


def test_a_reasoning_item_and_its_call_stay_together(provider):
    model = provider.chat_openai_responses()
    question, call, result, *later = three_steps(provider, model)
    assert refusal(provider, model, [question, *later]) is None
    assert refusal(provider, model, [question, without(["reasoning"], call), result]) == "reasoning"
    assert refusal(provider, model, [question, AIMessage(call.content[:1]), *later]) == "reasoning"


def test_a_manual_loop_opens_with_its_thinking_unchanged(provider):
    model = provider.chat_anthropic(**MANUAL)
    messages = three_steps(provider, model, interleaved=False)
    assert refusal(provider, model, [*messages[:3], *messages[5:]]) is None
    assert refusal(provider, model, [messages[0], *messages[3:]]) == "reasoning"
    messages[1].content[0]["thinking"] = "Something else."
    assert refusal(provider, model, messages) == "reasoning"


EDITS = {
    "a shortened result": lambda m: [*m[:2], m[2].model_copy(update={"content": "Jars."}), *m[3:]],
    "a dropped step": lambda m: [m[0], *m[3:]],
    "a new system prompt": lambda m: [SystemMessage("Be brief."), *m],
    "a gap in the thinking": lambda m: [*m[:3], without(["thinking"], m[3]), *m[4:]],
}


@pytest.mark.parametrize("edit", EDITS)
def test_new_models_refuse_thinking_whose_prefix_changed(provider, edit):
    model = provider.chat_anthropic()
    edited = EDITS[edit](three_steps(provider, model))
    assert refusal(provider, model, edited) == "prefix"
    assert refusal(provider, model, [without(["thinking"], message) for message in edited]) is None
    assert refusal(provider, provider.chat_anthropic("claude-opus-4-7"), edited) is None
    dropping = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    assert refusal(provider, provider.chat_anthropic(thinking=dropping, betas=[BINDING_BETA]), edited) is None


def test_the_oldest_thinking_may_go_but_the_tools_may_not_change(provider):
    model = provider.chat_anthropic()
    messages = three_steps(provider, model)
    assert refusal(provider, model, [messages[0], without(["thinking"], messages[1]), *messages[2:]]) is None
    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        model.invoke(messages)


@pytest.mark.parametrize("streaming", [False, True])
def test_redacted_thinking_is_bound_too(provider, streaming):
    model = provider.chat_anthropic(streaming=streaming)
    provider.replies.append(Reply("Hello.", thought="Hidden.", redacted=True))
    answer = model.bind_tools([look]).invoke("Hi.")
    assert refusal(provider, model, ["Hi.", answer, "Go on."]) is None
    assert refusal(provider, model, ["Ho.", answer, "Go on."]) == "prefix"


@pytest.mark.skipif(
    "context_management" not in ChatOpenAI.model_fields, reason="older clients lose compactions"
)
@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("client", CLIENTS[1:])
def test_what_precedes_a_compaction_is_ignored(provider, client, streaming):
    options = {"betas": ["compact-2026-01-12"]} if client == "chat_anthropic" else {}
    model = getattr(provider, client)(streaming=streaming, **options)
    provider.replies.append(Reply("Noted.", thought="Long.", compaction="About a kiln."))
    answer = model.invoke(LONG)
    assert model.invoke([LONG, answer, "Go on."]).usage_metadata["input_tokens"] < 50


def test_a_server_tools_call_and_result_stay_together(provider):
    call = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "jars"}}
    result = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
    causes = [
        refusal(provider, provider.chat_anthropic(), ["Jars?", AIMessage(blocks), HumanMessage("Go on.")])
        for blocks in ([call, result], [call], [result])
    ]
    assert causes == [None, "pairing", "pairing"]
