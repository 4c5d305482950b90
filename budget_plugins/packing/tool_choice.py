"""Ranking tool schemas by how much they bear on a conversation."""

import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from budget_plugins.core.calls import Steps
from budget_plugins.core.errors import InvalidInputError

_WORDED_KEYS = ("name", "title", "description", "enum")
_PARAMETER_LISTS = ("properties", "$defs", "definitions")  # where JSON Schema has names as keys


def rank_tools(query: str, schemas: Sequence[Mapping[str, Any]], scorer: Any = None) -> Steps[list[int]]:
    """The positions of the schemas, best first. Tools that rank alike keep their order.

    Args:
        query: What the conversation is about.
        schemas: Tools as OpenAI (chat or Responses), Anthropic, Gemini or Bedrock spell them.
        scorer: A model whose scores are added to those of the words.
    """
    from budget_plugins.scoring.features import scaled  # loads numpy
    from budget_plugins.scoring.lexical import index_words
    from budget_plugins.scoring.texts import with_model

    try:
        texts, index = _indexed(json.dumps([dict(schema) for schema in schemas], default=str))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"Each tool must be a JSON schema in a dict: {error}") from error
    # A word is no better evidence because a long conversation repeats it.
    words = list(dict.fromkeys(index_words(query)))
    by_words = scaled(index.get_scores(words)).tolist() if index and words else [0.0] * len(texts)
    scores = yield from with_model(by_words, query, texts, scorer)
    return sorted(range(len(texts)), key=lambda position: -scores[position])


@functools.lru_cache(maxsize=8)
def _indexed(schemas_json: str) -> tuple[list[str], Any]:
    """The words of each tool, and their BM25 index if there are any."""
    import bm25s

    from budget_plugins.scoring.lexical import index_words

    # A provider's own tool may have nothing but a type, or in Gemini a key, to tell what it does.
    texts = [
        " ".join(_wording(schema)) or str(schema.get("type") or " ".join(schema))
        for schema in json.loads(schemas_json)
    ]
    words = [index_words(text) for text in texts]
    if not any(words):
        return texts, None
    index = bm25s.BM25()
    index.index(words, show_progress=False)
    return texts, index


def _wording(value: Any, key: str = "") -> Iterator[str]:
    """Names, descriptions and allowed values at any depth, so that no provider's nesting matters."""
    if isinstance(value, str) and key in _WORDED_KEYS:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _wording(item, key)
    elif isinstance(value, dict) and key in _PARAMETER_LISTS:
        for name, parameter in value.items():
            yield name
            yield from _wording(parameter)
    elif isinstance(value, dict):
        for inner_key, item in value.items():
            yield from _wording(item, inner_key)
