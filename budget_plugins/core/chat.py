"""The cost of chat messages and tool schemas, framing included."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.huggingface import HuggingFaceTokenizer
from budget_plugins.core.limits import check_nesting
from budget_plugins.core.tokenizer import Tokenizer

Message: TypeAlias = Mapping[str, Any]
Tool: TypeAlias = Mapping[str, Any]

# OpenAI's published accounting.
_PER_MESSAGE, _PER_NAME, _PER_REPLY = 3, 1, 3
_PER_FUNCTION = {"o200k_base": 7}
_PER_FUNCTION_OTHERWISE, _PER_PROPERTY, _PER_ENUM_ITEM, _AFTER_FUNCTIONS = 10, 3, 3, 12
# Not published, so taken on the high side.
_PER_TOOL_CALL = 8
_TOOL_INSTRUCTIONS = 400  # what other providers add to the system prompt when tools are present

_COUNTED_APART = ("role", "content", "tool_calls", "function_call", "budget_")
_MEDIA_BLOCKS = {
    "media",
    "document",
    "image",
    "image_url",
    "input_image",
    "audio",
    "input_audio",
    "video",
    "file",
    "input_file",
}


def count_chat(tokenizer: Tokenizer, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> int:
    """The tokens of a whole request."""
    backend = tokenizer.backend
    if not (isinstance(backend, HuggingFaceTokenizer) and backend.chat_template and messages):
        framed = sum(count_message(tokenizer, message) for message in messages)
        return framed + count_tools(tokenizer, tools) + _PER_REPLY
    tokens = backend.count_chat([_for_template(message) for message in messages], tools)
    # A server has to show the model whatever the template has no place for.
    if "tools" not in backend.chat_template:
        tokens += sum(backend.count(_json(tool)) for tool in tools)
    if "tool_calls" not in backend.chat_template:
        tokens += sum(_count_calls(tokenizer, message) for message in messages)
    return tokenizer._padded(tokens) + sum(_count_media(tokenizer, message) for message in messages)


def count_message(tokenizer: Tokenizer, message: Message) -> int:
    """One message in OpenAI's framing. Under a chat template this only approximates its share."""
    fields = [message["role"], *_texts(message.get("content"))]
    others = (value for key, value in message.items() if not key.startswith(_COUNTED_APART))
    fields += [_json(value) for value in others if value]
    tokens = _PER_MESSAGE + _PER_NAME * bool(message.get("name")) + sum(map(tokenizer.backend.count, fields))
    return tokenizer._padded(tokens + _count_calls(tokenizer, message)) + _count_media(tokenizer, message)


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
    blocks = [block for message in messages for block in _blocks(message.get("content"))]
    has_calls = any(message.get("tool_calls") or message["role"] == "tool" for message in messages)
    odd_tools = any(map(_unpublished, tools)) if template is None else bool(tools) and "tools" not in template
    found = {
        "chat framing, as the tokenizer has no chat template": template == "",
        "tool schemas": odd_tools,
        "tool calls": has_calls and "tool_calls" not in (template or ""),
        f"images and files, at {tokenizer.block_tokens:,} tokens each": any(map(_is_media, blocks)),
        "structured content blocks": any(b.get("type") != "text" and not _is_media(b) for b in blocks),
    }
    return [part for part, present in found.items() if present]


def text_of(message: Message) -> str:
    """What a message says, without its other blocks."""
    content = message.get("content")
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", "") for block in _blocks(content) if block.get("type") == "text")


def check_message(message: Any, where: str | int) -> Message:
    """`where` is a name, or a position in the history."""
    if (
        type(message) is dict
        and type(message.get("role")) is type(message.get("content")) is str
        and "tool_calls" not in message
    ):
        return message  # the usual case, kept quick for long histories
    where = where if isinstance(where, str) else f"history[{where}]"
    if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
        raise InvalidInputError(f"{where} is not a message; pass a dict with 'role' and 'content'.")
    if not all(isinstance(call, Mapping) for call in message.get("tool_calls") or ()):
        raise InvalidInputError(
            f"The tool calls of {where} must be dicts; use the SDK message's model_dump()."
        )
    content = message.get("content")
    if isinstance(content, list) and all(isinstance(block, str | Mapping) for block in content):
        check_nesting(content, where)
    elif not isinstance(content, str | None):
        raise InvalidInputError(f"The content of {where} must be a str or a list of content blocks.")
    return message


def check_tool(tool: object, where: str) -> Tool:
    if not isinstance(tool, Mapping) or not isinstance(tool.get("function", tool), Mapping):
        raise InvalidInputError(
            f"{where} is not a tool schema; pass a dict in OpenAI's or Anthropic's format."
        )
    check_nesting(tool, where)
    return tool


def _json(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _blocks(content: Any) -> Iterator[Mapping[str, Any]]:
    for block in [content] if isinstance(content, str) else content or ():
        if isinstance(block, str):
            yield {"type": "text", "text": block}
        elif block.get("type") == "tool_result":  # Anthropic nests blocks here
            yield {key: value for key, value in block.items() if key != "content"}
            yield from _blocks(block.get("content"))
        else:
            yield block


def _is_media(block: Mapping[str, Any]) -> bool:
    if block.get("type") == "document":
        return block.get("source", {}).get("type") not in ("text", "content")
    kind = block.get("type") or next(iter(block), None)  # Bedrock names a block by its only key
    return kind in _MEDIA_BLOCKS and "text" not in block


def _texts(content: Any) -> list[str]:
    blocks = (block for block in _blocks(content) if not _is_media(block))
    return [block.get("text", "") if block.get("type") == "text" else _json(block) for block in blocks]


def _count_media(tokenizer: Tokenizer, message: Message) -> int:
    return tokenizer.block_tokens * sum(map(_is_media, _blocks(message.get("content"))))


def _count_calls(tokenizer: Tokenizer, message: Message) -> int:
    tokens = 0
    in_content = {
        block.get("id") for block in _blocks(message.get("content")) if block.get("type") == "tool_use"
    }
    calls = [call for call in message.get("tool_calls") or () if call.get("id") not in in_content]
    for call in [*calls, *filter(None, [message.get("function_call")])]:
        fields = [call.get("id") or "", *call.get("function", call).values()]
        tokens += _PER_TOOL_CALL + sum(tokenizer.backend.count(_json(field)) for field in fields)
    return tokens


def _for_template(message: Message) -> Message:
    return {**message, "content": "\n".join(_texts(message.get("content")))}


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
