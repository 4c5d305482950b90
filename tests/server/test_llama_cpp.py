"""The real ChatOpenAI client against llama.cpp's server on loopback, which counts the prompts itself.

Opt-in: it needs `llama-server` on the PATH, and gguf and langchain-openai. Run `pytest -m server -s`.
"""

import socket
import subprocess
import time
import urllib.request

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool

from budget_plugins import Budget
from budget_plugins.langchain import BudgetMiddleware, BudgetPrompt
from tests.langchain_adapter.parts import DOCUMENTS, Events
from tests.server.gguf_file import write_gguf
from tests.texts import QUESTION, chat, prose, tool_round

pytestmark = pytest.mark.server

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def budget():
    return Budget(1024, reserve=24, tokenizer=f"hf:{MODEL}")


@pytest.fixture(scope="module")
def llm(tmp_path_factory):
    from langchain_openai import ChatOpenAI

    write_gguf(MODEL, path := tmp_path_factory.mktemp("model") / "model.gguf")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # The server's own window is larger than the budget, so that an overflow would be measured, not refused.
    command = [
        "llama-server",
        "-m",
        path,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-c",
        "4096",
        "--jinja",
    ]
    command += ["--threads", "1", "--n-predict", "16"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(120):
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                except OSError:
                    time.sleep(0.5)
            yield ChatOpenAI(
                model=MODEL, base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_tokens=16
            )
        finally:
            server.terminate()


def test_a_chain_is_counted_as_the_server_counts_it(llm, budget):
    template = ChatPromptTemplate(
        [("system", "Answer from this.\n{context}"), ("placeholder", "{history}"), ("human", "{question}")]
    )
    chain, events = BudgetPrompt(prompt=template, budget=budget) | llm, Events()
    history, served = convert_to_messages(chat(4)), []
    for turn in range(10):
        question = QUESTION if turn == 0 else prose(turn, 1)
        answer = chain.invoke(
            {"context": DOCUMENTS, "question": question, "history": history}, {"callbacks": [events]}
        )
        served.append(answer.usage_metadata["input_tokens"])
        history += [HumanMessage(question), answer]
    print("chain:", served)
    assert served == [report["tokens"] for report in events.reports]
    assert 0.9 * budget.limit < min(served) <= max(served) <= budget.limit


def test_an_agents_requests_stay_within_the_limit(llm, budget):
    @tool
    def search(q: str):
        """Search the documents."""
        return prose(1, 400)

    # The model is too small to call tools, so the calls and their results are put into the history.
    agent, history, served = create_agent(llm, [search], middleware=[BudgetMiddleware(budget)]), [], []
    for turn in range(10):
        history += [
            HumanMessage(prose(turn, 1)),
            *tool_round(f"t{turn}", [prose(turn, 400), prose(-turn, 200)]),
        ]
        history = agent.invoke({"messages": history})["messages"]
        served.append(history[-1].usage_metadata["input_tokens"])
    print("agent:", served)
    assert 0.5 * budget.limit < min(served) <= max(served) <= budget.limit
