"""Real LangChain parts that need no model."""

import zlib

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.messages import convert_to_openai_messages
from langchain_core.vectorstores import InMemoryVectorStore

from tests.recount import framed
from tests.texts import corpus

DOCUMENTS = [
    Document(text, metadata={"source": name, "start_index": 0}) for name, text in corpus(120).items()
]


class WordHashes(Embeddings):
    def embed_query(self, text):
        vector = [0.01] * 64
        for word in text.lower().split():
            vector[zlib.crc32(word.encode()) % 64] += 1
        return vector

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


STORE = InMemoryVectorStore.from_documents(
    DOCUMENTS, WordHashes(), ids=[str(i) for i in range(len(DOCUMENTS))]
)


class Events(BaseCallbackHandler):
    def __init__(self):
        self.reports, self.retrievals = [], []

    def on_custom_event(self, name, data, **kwargs):
        self.reports.append(data)

    def on_retriever_start(self, serialized, query, *, run_id, parent_run_id, tags, **kwargs):
        self.retrievals.append({"id": run_id, "parent": parent_run_id, "tags": tags})


def recount(messages):
    return framed(convert_to_openai_messages(messages))
