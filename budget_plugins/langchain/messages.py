"""LangChain messages and tools as the core's dicts, and back."""

import json
from collections.abc import Iterable
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.utils.function_calling import convert_to_openai_tool

from budget_plugins.core.chat import Message, Tool
from budget_plugins.core.checks import check_items
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.packing.turns import DOCUMENTS_KEY, ORIGIN_KEY, RECORD_KEY

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function"}
_ROLES |= {
    f"{kind}MessageChunk": _ROLES[kind.lower()] for kind in ("Human", "AI", "System", "Tool", "Function")
}
_SENT_KWARGS = ("function_call", "reasoning_content", "reasoning_details", RECORD_KEY)


def to_dicts(messages: Iterable[Any]) -> list[Message]:
    given = check_items("history", messages)
    try:
        return [_to_dict(m if isinstance(m, BaseMessage) else convert_to_messages([m])[0]) for m in given]
    except (ValueError, KeyError, NotImplementedError) as error:
        raise InvalidInputError(f"The history holds something that is not a message: {error}") from None


def from_dict(message: Message) -> BaseMessage:
    """The user's own object where nothing changed, else a copy of it."""
    origin: BaseMessage | None = message.get(ORIGIN_KEY)
    if origin is None:
        return convert_to_messages([(message["role"], message["content"])])[0]
    if message["content"] is origin.content:
        return origin
    return origin.model_copy(update={"content": message["content"]})


def to_schemas(tools: Iterable[Any]) -> list[Tool]:
    return [t if isinstance(t, dict) else convert_to_openai_tool(t) for t in check_items("tools", tools)]


def _to_dict(message: BaseMessage) -> Message:
    fields = vars(message)
    converted = {
        "role": fields.get("role") or _ROLES[message.type],
        "content": message.content,
        ORIGIN_KEY: message,
    }
    if message.additional_kwargs:
        converted |= {key: value for key, value in message.additional_kwargs.items() if key in _SENT_KWARGS}
    if "tool_call_id" in fields:
        converted["tool_call_id"] = fields["tool_call_id"]
        artifact = fields.get("artifact")
        if isinstance(artifact, list | tuple) and artifact and isinstance(artifact[0], Document):
            converted[DOCUMENTS_KEY] = artifact
    if message.name:
        converted["name"] = message.name
    if fields.get("tool_calls") or fields.get("invalid_tool_calls"):
        converted["tool_calls"] = [
            _to_call(call) for call in fields["tool_calls"] + fields["invalid_tool_calls"]
        ]
    return converted


_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


def _to_call(call: dict[str, Any]) -> dict[str, Any]:
    arguments = call["args"] if isinstance(call["args"], str) else _encode(call["args"])
    return {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": arguments}}
