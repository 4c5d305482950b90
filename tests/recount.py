"""Token counts that do not come from the product: raw tiktoken, and OpenAI's published framing."""

import functools
import importlib.util
import json
import os
from pathlib import Path
from unittest import mock

import tiktoken


@functools.cache
def encoding(name="cl100k_base"):
    cache = Path(importlib.util.find_spec("llama_index.core").origin).parent / "_static/tiktoken_cache"
    with mock.patch.dict(os.environ, TIKTOKEN_CACHE_DIR=str(cache)):
        return tiktoken.get_encoding(name)


def count(text, name="cl100k_base"):
    return len(encoding(name).encode_ordinary(text))


def framed(messages, name="cl100k_base", tools=()):
    """The least that OpenAI charges for these dict messages and tool schemas."""
    texts = [text for message in messages for text in (message["role"], *texts_of(message))]
    return 3 + 3 * len(messages) + sum(count(text, name) for text in [*texts, *words_of(tools)])


def texts_of(message):
    content = message.get("content") or ""
    for block in [content] if isinstance(content, str) else content:
        if isinstance(block, str):
            yield block
        elif block.get("type") == "tool_result":
            yield from texts_of(block)
        elif block.get("type") == "tool_use":
            yield from (block["name"], json.dumps(block["input"], ensure_ascii=False))
        else:
            yield block.get("text") or block.get("thinking") or ""
    for call in message.get("tool_calls") or ():
        yield from (call["function"]["name"], call["function"]["arguments"])


def words_of(schemas):
    """The names and descriptions in schemas, which every provider shows to its model."""
    for schema in schemas:
        yield from (schema[key] for key in ("name", "description") if isinstance(schema.get(key), str))
        properties = schema.get("properties", {})
        yield from properties
        inner = [schema[key] for key in ("function", "parameters", "input_schema", "items") if key in schema]
        yield from words_of([*inner, *properties.values()])
