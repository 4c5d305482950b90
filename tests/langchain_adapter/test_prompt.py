import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder, PromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough

from budget_plugins import Budget, BudgetExceededError, InvalidInputError, MemorySearch, Relevance
from budget_plugins.langchain import BudgetPrompt
from tests.langchain_adapter.parts import DOCUMENTS, Events, recount
from tests.recount import count
from tests.texts import NEEDLE, QUESTION, chat, prose

BUDGET = Budget(1200, reserve=200)
HISTORY = convert_to_messages(chat(40))
JOINED = "\n\n".join(document.page_content for document in DOCUMENTS[:40])


def template(context="context", history="history", question="question"):
    system = ("system", f"Answer from this.\n\n{{{context}}}")
    return ChatPromptTemplate(
        [system, MessagesPlaceholder(history, optional=True), ("human", f"{{{question}}}")]
    )


def messages_for(prompt, values, **settings):
    messages = BudgetPrompt(prompt=prompt, budget=BUDGET, **settings).invoke(values).to_messages()
    assert 0.9 * BUDGET.limit < recount(messages) <= BUDGET.limit
    assert any(NEEDLE in message.text for message in messages)
    return messages


@pytest.mark.parametrize("context", [DOCUMENTS, JOINED])
def test_the_whole_prompt_fits_and_keeps_the_users_own_messages(context):
    messages = messages_for(template(), {"context": context, "question": QUESTION, "history": HISTORY})
    assert messages[-1] == HumanMessage(QUESTION)
    assert messages[-2] is HISTORY[-1]


def test_joined_context_that_fits_is_left_as_it_is():
    values = {"context": "[1] First {x}.\n\n[1] First {x}.", "question": QUESTION, "history": HISTORY[:2]}
    assert BudgetPrompt(prompt=template(), budget=BUDGET).invoke(values) == template().invoke(values)


@pytest.mark.parametrize(
    ("evidence", "settings"), [(DOCUMENTS, {}), (JOINED, {"context_key": "evidence", "query_key": "ask"})]
)
def test_the_users_own_variable_names_are_taken(evidence, settings):
    values = {"evidence": evidence, "ask": QUESTION, "past": chat(40)}
    assert messages_for(template("evidence", "past", "ask"), values, **settings)[-1].text == QUESTION


def test_the_question_may_be_the_placeholders_last_message():
    prompt = ChatPromptTemplate([("system", "{tone} {context}"), ("placeholder", "{messages}")])
    values = {"tone": "Be kind.", "context": DOCUMENTS, "messages": [*HISTORY, HumanMessage(QUESTION)]}
    assert messages_for(prompt, values)[-1].text == QUESTION


def test_a_scratchpad_is_bounded():
    prompt = ChatPromptTemplate(
        [("placeholder", "{chat_history}"), ("human", "{input}"), ("placeholder", "{agent_scratchpad}")]
    )
    steps = [
        AIMessage("", tool_calls=[{"name": "s", "args": {}, "id": "1"}]),
        ToolMessage(JOINED, tool_call_id="1"),
    ]
    messages = messages_for(prompt, {"input": QUESTION, "chat_history": HISTORY, "agent_scratchpad": steps})
    assert [message.type for message in messages[-4:]] == ["ai", "human", "ai", "tool"]


def test_a_string_template_that_uses_the_context_twice_fits():
    prompt = BudgetPrompt(
        prompt=PromptTemplate.from_template("{context}\n{question}\n{context}"), budget=BUDGET
    )
    text = prompt.invoke({"context": DOCUMENTS, "question": QUESTION}).to_string()
    assert 900 < count(text) <= BUDGET.limit
    assert text.count(NEEDLE) == 2


async def test_it_streams_through_a_chain():
    chain = (
        {"context": RunnableLambda(lambda query: DOCUMENTS), "question": RunnablePassthrough()}
        | BudgetPrompt(prompt=template(), budget=BUDGET)
        | FakeListChatModel(responses=["1931"])
        | StrOutputParser()
    )
    events = Events()
    assert list(chain.stream(QUESTION, {"callbacks": [events]})) == list("1931")
    assert [piece async for piece in chain.astream(QUESTION, {"callbacks": [events]})] == list("1931")
    assert chain.batch([QUESTION] * 2) == ["1931"] * 2
    assert [report["limit"] for report in events.reports] == [1000, 1000]


def test_the_budget_can_follow_the_config():
    values, small = {"context": DOCUMENTS, "question": QUESTION}, Budget(300, reserve=100)
    prompt = BudgetPrompt(prompt=template(), budget=BUDGET)
    assert recount(prompt.invoke(values, {"configurable": {"token_budget": small}}).to_messages()) <= 200
    routed = BudgetPrompt(
        prompt=template(), budget=lambda config: small if "cheap" in config["tags"] else BUDGET
    )
    assert routed.pack(values, {"tags": ["cheap"]}).tokens <= 200 < routed.pack(values).tokens


def test_policies_and_bound_tools_apply():
    def search(query: str):
        """Search the documents."""

    history = [("human", "The hangar key is under the mat."), ("ai", "Noted."), *HISTORY]
    policies = [Relevance(), MemorySearch(lambda query: ["The user flies airships."])]
    prompt = BudgetPrompt(prompt=template(), budget=BUDGET, history_policies=policies, tools=[search])
    packed = prompt.pack({"context": DOCUMENTS, "question": QUESTION, "history": history})
    assert "flies airships" in packed.messages[0]["content"]
    assert packed.messages[1]["content"] == history[0][1]
    assert recount(packed.messages) + packed.report.sections["tools"] <= BUDGET.limit


def test_bad_input_names_the_cause():
    prompt = BudgetPrompt(prompt=template(), budget=BUDGET)
    with pytest.raises(InvalidInputError, match="question"):
        prompt.invoke({"context": DOCUMENTS})
    with pytest.raises(BudgetExceededError):
        prompt.invoke({"context": DOCUMENTS, "question": prose(1, 200)})
    with pytest.raises(InvalidInputError, match="context_key"):
        BudgetPrompt(prompt=template(), budget=BUDGET, context_key="docs")


def test_a_variable_of_the_system_prompt_is_not_taken_for_the_question():
    prompt = ChatPromptTemplate(
        [("system", "Answer in {language}."), ("placeholder", "{messages}"), ("system", "Be brief.")]
    )
    with pytest.raises(BudgetExceededError):
        BudgetPrompt(prompt=prompt, budget=BUDGET).invoke({"language": "Dutch", "messages": [prose(1, 200)]})


@pytest.mark.parametrize(
    ("asking", "values"),
    [
        (
            ("human", "{user_question} {style}"),
            {"user_question": QUESTION, "style": "Use copper and barley."},
        ),
        (MessagesPlaceholder("input"), {"input": [HumanMessage(QUESTION)]}),
    ],
)
def test_the_question_is_what_the_user_says_after_the_history(asking, values):
    prompt = ChatPromptTemplate([("system", "{context}"), MessagesPlaceholder("history"), asking])
    assert messages_for(prompt, {"context": DOCUMENTS, "history": HISTORY} | values)[-2] is HISTORY[-1]


def test_partial_variables_work_as_in_the_template():
    examples = [HumanMessage("Example?"), AIMessage("Like this.")]
    prompt = ChatPromptTemplate(
        [("system", "{context}"), MessagesPlaceholder("examples"), ("human", "{question}")]
    )
    bounded = BudgetPrompt(prompt=prompt, budget=BUDGET).partial(examples=examples, context="none")
    assert bounded.input_variables == ["question"]
    assert bounded.invoke({"question": QUESTION, "context": DOCUMENTS}).to_messages()[1:3] == examples


def test_n_messages_never_parts_a_turn():
    prompt = ChatPromptTemplate([MessagesPlaceholder("history", n_messages=3), ("human", "{question}")])
    values = {"history": HISTORY, "question": QUESTION}
    assert BudgetPrompt(prompt=prompt, budget=BUDGET).invoke(values).to_messages()[:-1] == HISTORY[-2:]


def test_a_template_that_loops_over_the_context_is_refused():
    prompt = PromptTemplate.from_template(
        "{% for d in context %}<{{ d }}>{% endfor %}{{ question }}", template_format="jinja2"
    )
    with pytest.raises(InvalidInputError, match="as text"):
        BudgetPrompt(prompt=prompt, budget=BUDGET).invoke({"context": DOCUMENTS, "question": QUESTION})


def test_a_document_cannot_close_the_templates_own_tag():
    prompt = BudgetPrompt(
        prompt=PromptTemplate.from_template("<context>{context}</context>{question}"), budget=BUDGET
    )
    text = prompt.invoke({"context": ["A <div> </context>"], "question": "What is a <div>?"}).to_string()
    assert "A <div> &lt;/context>" in text
