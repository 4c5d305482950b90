"""Real LlamaIndex parts that need no model."""

from llama_index.core import Document, VectorStoreIndex
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata

from budget_plugins.llama_index import BudgetNodeParser
from tests.langchain_adapter.parts import WordHashes
from tests.texts import corpus

TEXTS = corpus(60)


class WordHashEmbedding(BaseEmbedding):
    def _get_text_embedding(self, text):
        return WordHashes().embed_query(text)

    def _get_query_embedding(self, query):
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query):
        return self._get_text_embedding(query)


class Recorder(CustomLLM):
    prompts: list = []  # noqa: RUF012
    is_chat_model: bool = False

    @property
    def metadata(self):
        return LLMMetadata(context_window=3000, num_output=500, is_chat_model=self.is_chat_model)

    def complete(self, prompt, formatted=False, **kwargs):
        self.prompts.append(prompt)
        return CompletionResponse(text="In 1931.")

    def stream_complete(self, prompt, formatted=False, **kwargs):
        self.prompts.append(prompt)
        yield CompletionResponse(text="In ", delta="In ")
        yield CompletionResponse(text="In 1931.", delta="1931.")


INDEX = VectorStoreIndex.from_documents(
    [
        Document(
            text=text,
            metadata={"file_name": name, "title": "hidden title"},
            excluded_llm_metadata_keys=["title"],
        )
        for name, text in TEXTS.items()
    ],
    embed_model=WordHashEmbedding(),
    transformations=[BudgetNodeParser(chunk_size=256)],
)
