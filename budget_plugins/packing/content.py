"""Changing the text in a message's content, while its other blocks and its cache marks stay."""

from collections.abc import Callable, Mapping
from typing import Any

from budget_plugins.core.chat import Message

_TEXT_BLOCKS = ("text", "input_text", "output_text", "text-plain")
_REASONING_BLOCKS = ("thinking", "redacted_thinking", "reasoning")


def blocks_of(message: Message, *kinds: str) -> list[Any]:
    content = message.get("content")
    blocks = content if isinstance(content, list) else ()
    return [block for block in blocks if not isinstance(block, str) and block.get("type") in kinds]


def map_texts(content: Any, change: Callable[[str], str]) -> Any:
    """Change each text that the message itself says."""
    if isinstance(content, str):
        return change(content)
    if isinstance(content, list):
        return [map_texts(block, change) for block in content]
    if content and content.get("type") == "text":
        return {**content, "text": change(content.get("text", ""))}
    return content


def map_results(message: Message, change: Callable[[str], str]) -> Any:
    """The content with each tool result changed as one text. A user's own words beside one stay."""
    content = message.get("content")
    if message["role"] == "tool":
        return _map_result(content, change)
    if not isinstance(content, list):
        return content
    results = {id(block) for block in blocks_of(message, "tool_result") if block.get("content")}
    return [{**b, "content": _map_result(b["content"], change)} if id(b) in results else b for b in content]


def result_texts(message: Message) -> list[str]:
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    map_results(message, note)
    return texts


def with_preface(message: Message, preface: str) -> Message:
    """The message with text put before its own. Reasoning blocks must stay first."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return {**message, "content": f"{preface}\n\n{content}" if content else preface}
    at = len(blocks_of(message, *_REASONING_BLOCKS))
    return {**message, "content": [*content[:at], {"type": "text", "text": preface}, *content[at:]]}


def _map_result(content: Any, change: Callable[[str], str]) -> Any:
    """Blocks of text are shortened together, and become one block if they are."""
    if not isinstance(content, list):
        return content and change(content)
    texts = {index: text for index, block in enumerate(content) if (text := _text_in(block)) is not None}
    whole = "\n\n".join(texts.values())
    if len(texts) > 1 and all(text.startswith("{") and text.endswith("}") for text in texts.values()):
        whole = f"[{','.join(texts.values())}]"  # one JSON object in each block
    if not texts or (changed := change(whole)) == whole:
        return content
    block = {"type": "text", "text": changed}
    for index in texts:
        if not isinstance(content[index], str) and "cache_control" in content[index]:
            block["cache_control"] = content[index]["cache_control"]
    first = min(texts)
    return [block if i == first else old for i, old in enumerate(content) if i == first or i not in texts]


def _text_in(block: str | Mapping[str, Any]) -> str | None:
    if isinstance(block, str):
        return block
    if block.get("type") in _TEXT_BLOCKS:
        return block.get("text")
    source = block.get("source")
    if block.get("type") == "search_result":
        parts = [f"{block.get('title', '')} ({source})", *map(_text_in, block.get("content") or ())]
    elif block.get("type") == "document" and isinstance(source, Mapping) and source.get("type") == "text":
        parts = [block.get("title"), source.get("data")]
    else:
        return None
    return "\n".join(filter(None, parts))
