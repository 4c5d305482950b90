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


def framed(messages, name="cl100k_base"):
    """The least that OpenAI charges for these dict messages."""
    total = 3
    for message in messages:
        content = message.get("content") or ""
        texts = [content] if isinstance(content, str) else [block.get("text", "") for block in content]
        texts += [json.dumps(call["function"]) for call in message.get("tool_calls", ())]
        total += 3 + count(message["role"], name) + sum(count(text, name) for text in texts)
    return total
