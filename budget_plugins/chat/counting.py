"""The cost of chat messages and tool schemas, framing included."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from budget_plugins.chat.blocks import to_json
from budget_plugins.chat.codecs import read
from budget_plugins.chat.dicts import flattened
from budget_plugins.chat.messages import Media, Message, Opaque, Part, Reasoning, Text, ToolCall, ToolResult
from budget_plugins.chat.tools import Tool
from budget_plugins.core.huggingface import HuggingFaceTokenizer
from budget_plugins.core.tokenizer import Tokenizer

# OpenAI's published accounting.
_PER_MESSAGE, _PER_NAME, _PER_REPLY = 3, 1, 3
_PER_FUNCTION = {"o200k_base": 7}
_PER_FUNCTION_OTHERWISE, _PER_PROPERTY, _PER_ENUM_ITEM, _AFTER_FUNCTIONS = 10, 3, 3, 12
# Not published, so taken on the high side.
_PER_TOOL_CALL, _PER_RESULT_BLOCK = 8, 14
_PER_CALL_BLOCK = 20
_TOOL_INSTRUCTIONS = 400  # what other providers add to the system prompt when tools are present


def count_chat(tokenizer: Tokenizer, given: Sequence[Any], tools: Sequence[Tool] = ()) -> int:
    """The tokens of a whole request. Its messages are typed, or anything that a codec reads."""
    messages, backend = [read(item) for item in given], tokenizer.backend
    if not (isinstance(backend, HuggingFaceTokenizer) and backend.chat_template and messages):
        framed = sum(count_message(tokenizer, message) for message in messages)
        return framed + count_tools(tokenizer, tools) + _PER_REPLY
    tokens = backend.count_chat([flattened(message) for message in messages], tools)
    parts = [part for message in messages for part in _all_parts(message)]
    # A server has to show the model whatever the template has no place for.
    unplaced = Reasoning if "tool_calls" in backend.chat_template else Reasoning | ToolCall
    tokens += sum(_count_part(tokenizer, part) for part in parts if isinstance(part, unplaced))
    if "tools" not in backend.chat_template:
        tokens += sum(backend.count(_json(tool)) for tool in tools)
    return tokenizer._padded(tokens) + tokenizer.block_tokens * sum(isinstance(p, Media) for p in parts)


def count_message(tokenizer: Tokenizer, message: Message) -> int:
    """One message in OpenAI's framing. Under a chat template this only approximates its share."""
    if message.counted is None or message.counted[0] is not tokenizer:
        count = tokenizer.backend.count
        tokens, media = _PER_MESSAGE + count(message.role), 0
        if message.name:
            tokens += _PER_NAME + count(message.name)
        if message.extras:
            tokens += sum(count(_json(value)) for value in message.extras.values())
        for part in _all_parts(message):
            tokens += _count_part(tokenizer, part)
            media += isinstance(part, Media)
        message.counted = tokenizer, tokenizer._padded(tokens) + tokenizer.block_tokens * media
    return message.counted[1]


def count_tools(tokenizer: Tokenizer, tools: Sequence[Tool]) -> int:
    if not tools:
        return 0
    if tokenizer.estimated:
        return _TOOL_INSTRUCTIONS + sum(tokenizer.count(_json(tool)) for tool in tools)
    return _AFTER_FUNCTIONS + sum(_count_function(tokenizer, tool) for tool in tools)


def estimated_parts(tokenizer: Tokenizer, messages: Sequence[Message], tools: Sequence[Tool]) -> list[str]:
    """The parts of a request that no published accounting covers."""
    backend = tokenizer.backend
    template = backend.chat_template or "" if isinstance(backend, HuggingFaceTokenizer) else None
    kinds = {type(part) for message in messages for part in _all_parts(message)}
    odd_tools = any(map(_unpublished, tools)) if template is None else bool(tools) and "tools" not in template
    found = {
        "chat framing, as the tokenizer has no chat template": template == "",
        "tool schemas": odd_tools,
        "tool calls": bool(kinds & {ToolCall, ToolResult}) and "tool_calls" not in (template or ""),
        f"images and files, at {tokenizer.block_tokens:,} tokens each": Media in kinds,
        "structured content blocks": bool(kinds & {Reasoning, Opaque}),
    }
    return [part for part, present in found.items() if present]


def _json(value: object) -> str:
    return value if isinstance(value, str) else to_json(value)


def _all_parts(message: Message) -> Iterator[Part]:
    for part in message.parts:
        yield part
        if isinstance(part, ToolResult):
            yield from part.parts


def _count_part(tokenizer: Tokenizer, part: Part) -> int:
    count = tokenizer.backend.count
    if isinstance(part, Text | Opaque):
        return count(part.text)
    if isinstance(part, ToolCall):
        framing = _PER_TOOL_CALL if part.block is None else _PER_CALL_BLOCK
        return framing + count(part.id or "") + count(part.name) + count(part.arguments)
    if isinstance(part, ToolResult):
        return count(part.call_id or "") + (0 if part.block is None else _PER_RESULT_BLOCK)
    return count(part.text) + count(part.sealed) if isinstance(part, Reasoning) else 0


def _parameters(tool: Tool) -> Mapping[str, Any]:
    function = tool.get("function", tool)
    return function.get("parameters") or function.get("input_schema") or {}


def _properties(tool: Tool) -> dict[str, Mapping[str, Any]]:
    listed = _parameters(tool).get("properties") or {}
    return {name: schema if isinstance(schema, Mapping) else {} for name, schema in listed.items()}


def _unpublished(tool: Tool) -> list[Mapping[str, Any]]:
    """The parts of a schema that OpenAI's accounting says nothing about."""
    known = [
        (tool.get("function", tool), ("type", "name", "description", "parameters", "input_schema", "strict")),
        (_parameters(tool), ("type", "properties", "required", "additionalProperties")),
        *((schema, ("type", "description", "enum")) for schema in _properties(tool).values()),
    ]
    rests = ({key: value for key, value in part.items() if key not in keys} for part, keys in known)
    return [rest for rest in rests if rest]


def _count_function(tokenizer: Tokenizer, tool: Tool) -> int:
    def described(label: str, schema: Mapping[str, Any]) -> int:
        return tokenizer.count(f"{label}:{str(schema.get('description') or '').removesuffix('.')}")

    function, properties = tool.get("function", tool), _properties(tool)
    tokens = _PER_FUNCTION.get(tokenizer.name, _PER_FUNCTION_OTHERWISE)
    tokens += described(function.get("name", ""), function) + _PER_PROPERTY * bool(properties)
    for name, schema in properties.items():
        tokens += _PER_PROPERTY + described(f"{name}:{schema.get('type', '')}", schema)
        if items := schema.get("enum"):
            tokens += sum(_PER_ENUM_ITEM + tokenizer.count(_json(item)) for item in items) - _PER_PROPERTY
    return tokens + sum(tokenizer.count(_json(rest)) for rest in _unpublished(tool))
