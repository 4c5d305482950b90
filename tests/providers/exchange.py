"""What the three APIs share: a scripted reply, a refusal, and a count that does not come from the product."""

import functools
import json
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.recount import count

MESSAGE_FRAMING = 4
IMAGE_TOKENS = 85
_IMAGES = ("image", "image_url", "input_image")
# What the model does not read as text.
_UNREAD_KEYS = {"type", "role", "status", "id", "call_id", "tool_call_id", "tool_use_id", "cache_control"}
_UNREAD_KEYS |= {"signature", "data", "encrypted_content", "required", "strict"}


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # of (tool name, arguments)
    thought: str | None = None  # sent only where the API and the request allow reasoning
    redacted: bool = False  # Anthropic: the thought comes as a redacted_thinking block
    compaction: str | None = None  # Anthropic and Responses: the reply opens with this summary


class Usage(NamedTuple):
    input_tokens: int
    cached_tokens: int  # a part of input_tokens
    output_tokens: int


class Refusal(Exception):
    """An HTTP 400. `cause` is "overflow", "pairing", "reasoning", "prefix" or "shape"."""

    def __init__(self, cause, message, **fields):
        super().__init__(message)
        self.cause, self.message, self.fields = cause, message, fields


_count = functools.lru_cache(maxsize=4096)(count)


def tokens_of(value):
    """The tokens of all that a model reads in a part of a request."""
    if isinstance(value, str):
        return _count(value)
    if isinstance(value, list):
        return sum(map(tokens_of, value))
    if not isinstance(value, dict):
        return 0
    if value.get("type") in _IMAGES:
        return IMAGE_TOKENS
    total = 0
    for key, item in value.items():
        if key == "input":  # a call's arguments, whose keys are the user's
            total += _count(json.dumps(item, ensure_ascii=False, separators=(",", ":")))
        elif key == "properties":
            total += tokens_of([*item, *item.values()])
        elif key not in _UNREAD_KEYS:
            total += tokens_of(item)
    return total


def halves(text):
    """A text as the pieces of a stream."""
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]
