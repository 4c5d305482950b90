import pytest
from llama_index.core import Document, VectorStoreIndex
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer, Memory, StaticMemoryBlock
from llama_index.core.node_parser import HierarchicalNodeParser
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.storage.docstore import SimpleDocumentStore

from budget_plugins import Budget, Relevance
from budget_plugins.llama_index import BudgetChatEngine, BudgetNodeParser
from tests.llama_index_adapter.parts import INDEX, Recorder, WordHashEmbedding
from tests.recount import count
from tests.texts import NEEDLE, QUESTION, chat, prose

BUDGET = Budget(1500, reserve=500)


def engine(**settings):
    llm = Recorder()
    return BudgetChatEngine.from_defaults(
        retriever=INDEX.as_retriever(), llm=llm, budget=BUDGET, **settings
    ), llm


async def test_each_way_of_chatting_makes_one_call_that_fits():
    chatter, llm = engine(system_prompt="Be brief.")
    for _ in range(3):
        responses = [chatter.chat(QUESTION), await chatter.achat(QUESTION), chatter.stream_chat(QUESTION)]
        assert list(responses[-1].response_gen) == ["In ", "1931."]
        responses.append(await chatter.astream_chat(QUESTION))
        assert [piece async for piece in responses[-1].async_response_gen()] == ["In ", "1931."]
    assert [message.content for message in chatter.chat_history] == [QUESTION, "In 1931."] * 12
    assert len(llm.prompts) == 12
    for prompt, response in zip(llm.prompts[-4:], responses, strict=True):
        assert 900 < count(prompt) <= BUDGET.limit
        assert prompt.startswith("system: Be brief.")
        assert prompt.count(NEEDLE) == 1
        assert "[Sources: " in prompt
        assert "hidden title" not in prompt
        for number, node in enumerate(response.source_nodes, 1):
            assert f"[{number}]\nfile_name: {node.metadata['file_name']}\n{node.text}" in prompt


def test_the_users_memory_stays_whole_and_policies_see_all_of_it():
    fact = [
        ChatMessage(role="user", content="The hangar key is under the mat."),
        ChatMessage(role="assistant", content="Noted."),
    ]
    memory = ChatMemoryBuffer.from_defaults(
        chat_history=[*fact, *(ChatMessage(**m) for m in chat(200))], token_limit=300
    )
    chatter, llm = engine(memory=memory, history_policies=[Relevance()])
    chatter.chat(QUESTION)
    assert "under the mat" in llm.prompts[0]
    assert len(memory.get_all()) == 404
    chatter.reset()
    assert memory.get_all() == []


async def test_memory_blocks_reach_the_prompt():
    memory = Memory.from_defaults(
        memory_blocks=[StaticMemoryBlock(name="user", static_content="Flies airships.")]
    )
    chatter, llm = engine(memory=memory)
    await chatter.achat(QUESTION)
    await chatter.achat("And where?")
    assert "Flies airships." in llm.prompts[1]
    assert QUESTION in llm.prompts[1]


def test_a_failed_turn_leaves_the_memory_as_it_was(monkeypatch):
    chatter, _ = engine()
    monkeypatch.setattr(Recorder, "complete", lambda *args, **kwargs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        chatter.chat(QUESTION)
    assert chatter.chat_history == []


def test_a_follow_up_is_searched_with_the_last_question_and_not_with_its_sources():
    asked = []

    class Shelves(BaseRetriever):
        def _retrieve(self, query_bundle):
            asked.append(query_bundle.query_str)
            paths = [f"/srv/company/handbooks/operations/airfield/chapter-{n}.md" for n in range(8)]
            return [NodeWithScore(node=TextNode(text=prose(p, 1), metadata={"file_path": p})) for p in paths]

    chatter = BudgetChatEngine.from_defaults(Shelves(), llm=Recorder(), budget=BUDGET)
    chatter.chat(QUESTION)
    chatter.chat("And the second one?")
    assert QUESTION in asked[-1]
    assert "handbooks" not in asked[-1]


@pytest.mark.parametrize(
    ("parser", "widen"),
    [
        (BudgetNodeParser(64), "neighbors"),
        (HierarchicalNodeParser.from_defaults([250, 90], chunk_overlap=0), "parent"),
    ],
)
async def test_widened_nodes_show_only_the_metadata_that_they_show_the_llm(parser, widen):
    text, metadata = f"{prose(1, 30)} {NEEDLE} {prose(2, 30)}", {"title": "hidden title", "author": "Ann"}
    nodes = parser([Document(text=text, metadata=metadata, excluded_llm_metadata_keys=["title"])])
    (docstore := SimpleDocumentStore()).add_documents(nodes)
    index = VectorStoreIndex([n for n in nodes if not n.child_nodes], embed_model=WordHashEmbedding())
    llm = Recorder()
    chatter = BudgetChatEngine.from_defaults(
        index.as_retriever(), llm=llm, budget=BUDGET, k=1, widen=widen, docstore=docstore
    )
    responses = chatter.chat(QUESTION), await chatter.achat(QUESTION)
    for prompt, response in zip(llm.prompts, responses, strict=True):
        assert "hidden title" not in prompt
        assert sum(count(node.text) for node in response.source_nodes) > 100
        for number, item in enumerate(response.source_nodes, 1):
            assert f"[{number}]\nauthor: Ann\n{item.text}" in prompt
            assert item.text == docstore.get_node(item.node_id).text
            assert item.metadata["title"] == "hidden title"
