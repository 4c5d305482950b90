"""A small dataset, and models that need no download."""

import re
import zlib
from types import SimpleNamespace

from langchain_core.embeddings import Embeddings
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from budget_plugins.evaluation import Dataset, Question

BIRDS = ["heron", "plover", "avocet", "curlew", "dunlin", "gannet", "petrel", "fulmar"]
FILLER = "The wind was steady and the water stayed calm. Nothing else was seen from the hide that hour."


def fact(number):
    return f"The {BIRDS[number]} nests on island {number + 41}."


def harbor():
    paragraphs = [f"{FILLER} Entry {n}. {fact(n)} It was logged at noon." for n in range(len(BIRDS))]
    corpora = {"north": "\n\n".join(paragraphs[:4]), "south": "\n\n".join(paragraphs[4:])}
    questions = [
        Question(
            f"Which island has {bird} nests?", [fact(n)], corpus=list(corpora)[n // 4], answer=str(n + 41)
        )
        for n, bird in enumerate(BIRDS)
    ]
    return Dataset(corpora, questions)


class BagOfWords(Embeddings):
    def __init__(self, salt=""):
        self.salt, self.seen = salt, []

    def embed_query(self, text):
        self.seen.append(text)
        slots = {zlib.crc32((word + self.salt).encode()) % 512 for word in re.findall(r"\w+", text.lower())}
        return [float(slot in slots) for slot in range(512)]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def small_embedder(max_seq_length):
    """The shape of a SentenceTransformer: one token for each word or mark, and two special ones."""
    tokenizer = Tokenizer(models.WordLevel({"[UNK]": 0, "[CLS]": 1, "[SEP]": 2}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    return SimpleNamespace(max_seq_length=max_seq_length, tokenizer=tokenizer)
