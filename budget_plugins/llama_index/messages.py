"""LlamaIndex chat messages as the core's dicts, and back."""

import json
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, TextBlock, ToolCallBlock

from budget_plugins.core.chat import Message
from budget_plugins.packing.turns import ORIGIN_KEY, RECORD_KEY
from budget_plugins.packing.wording import source_links

SOURCES_KEY = "budget_sources"  # on a stored question: the sources that it was answered from

_ROLES = {"chatbot": "assistant", "model": "assistant"}
_MEDIA = ("image", "audio", "video", "document")


def to_dict(message: ChatMessage) -> Message:
    kwargs = message.additional_kwargs
    blocks = [_to_block(block) for block in message.blocks]
    if links := source_links(kwargs.get(SOURCES_KEY, ())):
        blocks.insert(0, {"type": "text", "text": links + "\n"})
    is_text = all(block["type"] == "text" for block in blocks)
    converted: dict[str, Any] = {
        "role": _ROLES.get(message.role.value, message.role.value),
        "content": "\n".join(block["text"] for block in blocks) if is_text else blocks,
        ORIGIN_KEY: message,
    }
    converted |= {key: kwargs[key] for key in ("tool_call_id", "name", RECORD_KEY) if key in kwargs}
    calls = [
        {"id": block.tool_call_id, "function": {"name": block.tool_name, "arguments": block.tool_kwargs}}
        for block in message.blocks
        if isinstance(block, ToolCallBlock)
    ]
    calls = calls or [c if isinstance(c, dict) else c.model_dump() for c in kwargs.get("tool_calls") or ()]
    return converted | {"tool_calls": calls} if calls else converted


def from_dict(message: Message) -> ChatMessage:
    content, origin = message["content"], message.get(ORIGIN_KEY)
    given: list[Any] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    blocks = [
        TextBlock(text=b["text"]) if b["type"] == "text" else b["block"].block
        for b in given
        if b.get("text") != ""
    ]
    kwargs = (
        {k: v for k, v in origin.additional_kwargs.items() if not k.startswith("budget_")} if origin else {}
    )
    return ChatMessage(
        role=origin.role if origin else message["role"], blocks=blocks, additional_kwargs=kwargs
    )


class _Opaque:
    """A block that passes through whole. It is counted as what `str` gives."""

    def __init__(self, block: Any) -> None:
        self.block = block

    def __str__(self) -> str:
        return (
            ""
            if isinstance(self.block, ToolCallBlock)
            else json.dumps(self.block.model_dump(), default=str, ensure_ascii=False)
        )


def _to_block(block: Any) -> dict[str, Any]:
    if isinstance(block, TextBlock):
        return {"type": "text", "text": block.text}
    kind = block.block_type
    return {"type": "file" if kind in _MEDIA else kind, "block": _Opaque(block)}
