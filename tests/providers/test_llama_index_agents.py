"""LlamaIndex's agents over `BudgetLLM`, with the real OpenAI client."""

import re

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.llms import ChatMessage, MockLLM
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.tools import FunctionTool

from budget_plugins import Budget, BudgetExceededError, InvalidInputError, Section
from budget_plugins.llama_index import BudgetChatEngine, BudgetEventHandler, BudgetLLM, read_more_tool
from tests.llama_index_adapter.parts import INDEX
from tests.providers.exchange import Reply
from tests.texts import NEEDLE, QUESTION, chat, prose

BUDGET = Budget(3000, reserve=100)
LONG = [ChatMessage(**message) for message in [*chat(200), {"role": "user", "content": QUESTION}]]

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # LlamaIndex's own


def look(shelf: int):
    """Look at a shelf."""
    return f"Shelf {shelf} holds crate K-{shelf}. {prose(shelf, 60)}"


def manual():
    """Read the manual."""
    return f"{prose(1, 600)} {NEEDLE} {prose(2, 600)}"


def bounded(provider, **settings):
    provider.window = 3000
    return BudgetLLM(llm=provider.llama_index_openai(), budget=BUDGET, **settings)


def whole_memory():
    return ChatMemoryBuffer.from_defaults(token_limit=10**9)


def act(name, arguments):
    return Reply(f"Thought: Look.\nAction: {name}\nAction Input: {arguments}")


@pytest.mark.parametrize("streaming", [False, True])
async def test_a_function_agent_stays_in_its_window_over_two_turns(provider, streaming, monkeypatch):
    monkeypatch.setattr(get_dispatcher(), "event_handlers", [handler := BudgetEventHandler()])
    agent = FunctionAgent(tools=[look], llm=bounded(provider), streaming=streaming)
    memory = whole_memory()
    provider.play(15, "look", lambda step: {"shelf": step})
    assert str(await agent.run("Count the crates.", memory=memory)) == "Done."
    await agent.run("Which was the third?", memory=memory)
    assert provider.refusals == []
    assert handler.monitor.summary()["reports"] == len(provider.requests) == 17
    assert "K-2" in provider.requests[-1].text


@pytest.mark.parametrize("streaming", [False, True])
async def test_a_react_observation_is_a_result_and_not_a_new_question(provider, streaming):
    provider.replies.append(Reply("Thought: Look.\nAction: look"))  # malformed, so the agent complains
    provider.replies += [*(act("look", f'{{"shelf": {n}}}') for n in range(10)), act("manual", "{}")]
    provider.replies.append(Reply("Thought: I know.\nAnswer: In 1931."))
    agent = ReActAgent(tools=[look, manual], llm=bounded(provider), streaming=streaming)
    assert str(await agent.run(QUESTION)) == "In 1931."
    assert provider.refusals == []
    assert all(QUESTION in request.text for request in provider.requests)
    last = provider.requests[-1].body["messages"][-1]
    assert (last["role"], last["content"][:13], NEEDLE in last["content"]) == ("user", "Observation: ", True)


async def test_a_workflow_hands_off_under_a_cap_on_tools(provider):
    llm = bounded(provider, sections={"tools": Section(cap=400)})
    others = [
        FunctionTool.from_defaults(manual, name=f"other_{n}", description=prose(n, 4)) for n in range(60)
    ]
    greeter = FunctionAgent(name="greeter", description="Greets.", tools=others, llm=llm)
    counter = FunctionAgent(name="counter", description="Counts.", tools=[*others, look], llm=llm)
    provider.replies.append(Reply("", calls=[("handoff", {"to_agent": "counter", "reason": "Crates."})]))
    provider.play(8, "look", lambda step: {"shelf": step})
    assert (
        str(await AgentWorkflow([greeter, counter], root_agent="greeter").run("Look at each shelf."))
        == "Done."
    )
    assert provider.refusals == []
    first, last = (
        [schema["function"]["name"] for schema in provider.requests[at].body["tools"]] for at in (0, -1)
    )
    assert ("handoff" in first, "look" in last, len(last) < 12) == (True, True, True)


@pytest.mark.parametrize("method", ["chat", "achat", "stream_chat", "astream_chat"])
async def test_a_refusal_is_retried_and_remembered(provider, method):
    llm, provider.factor = bounded(provider), 1.6
    for _ in range(2):
        reply = getattr(llm, method)(LONG)
        reply = await reply if method.startswith("a") else reply
        if "stream" in method:
            reply = ([r async for r in reply] if method.startswith("a") else list(reply))[-1]
        assert reply.message.content == "Done."
    assert len(provider.refusals) == 1


def test_it_learns_from_usage_and_bounds_a_completion(provider):
    llm, provider.factor = bounded(provider), 1.6
    assert llm.complete(prose(1, 80)).text == "Done."
    llm.chat(LONG)
    assert provider.refusals == []
    with pytest.raises(BudgetExceededError):
        llm.complete(prose(1, 900))


def test_the_chat_engine_retries_and_its_response_has_the_report(provider):
    provider.window, provider.factor = 3000, 1.6
    engine = BudgetChatEngine.from_defaults(
        INDEX.as_retriever(), llm=provider.llama_index_openai(), budget=BUDGET
    )
    response = engine.chat(QUESTION)
    assert response.metadata["budget_report"].retries == len(provider.refusals) == 1
    assert all(
        node.text in provider.requests[-1].body["messages"][-1]["content"] for node in response.source_nodes
    )
    streamed = engine.stream_chat(QUESTION)
    assert ("".join(streamed.response_gen), streamed.metadata["budget_report"].retries) == ("Done.", 0)


@pytest.mark.parametrize("kind", [FunctionAgent, ReActAgent])
async def test_the_model_can_read_more_of_a_cut_result(provider, kind):
    def call(name, arguments):
        return Reply("", calls=[(name, arguments)]) if kind is FunctionAgent else act(name, arguments)

    done = Reply("Thought: I know.\nAnswer: Done.")
    agent = kind(tools=[manual, read_more_tool(max_tokens=200)], llm=bounded(provider), streaming=False)
    provider.replies += [call("manual", {}), done]
    await agent.run("Read it.", memory=(memory := whole_memory()))
    assert NEEDLE not in provider.requests[-1].text
    (call_id,) = re.findall(r"has the rest: call_id ([\w-]+)", provider.requests[-1].text)
    if kind is ReActAgent:  # it keeps no results from one turn to the next
        provider.replies.append(call("manual", {}))
    provider.replies += [call("read_tool_result", {"call_id": call_id, "query": "zeppelin"}), done]
    await agent.run("Go on.", memory=memory)
    assert NEEDLE in provider.requests[-1].body["messages"][-1]["content"]


def test_it_can_be_dumped_for_a_trace():
    assert "cap=9" in BudgetLLM(llm=MockLLM(), budget=BUDGET, sections={"tools": Section(cap=9)}).to_json()


def test_bad_settings_are_refused():
    for settings in ({"llm": "gpt-4o"}, {"budget": 4000}, {"exempt_tool": ["a"]}, {"exempt_tools": "a"}):
        with pytest.raises(InvalidInputError):
            BudgetLLM(**{"llm": MockLLM(), "budget": BUDGET} | settings)
