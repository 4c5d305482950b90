"""The shape of a conversation: turns, and rounds of tool calls with their results."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from budget_plugins.core.chat import Message
from budget_plugins.core.report import Status

# Keys of a message that steer packing and are never sent.
RECORD_KEY = "budget_record"
DOCUMENTS_KEY = "budget_documents"
ORIGIN_KEY = "budget_origin"  # an adapter's own message object


class Line(NamedTuple):
    """A message on its way into the prompt, with what has happened to it so far."""

    position: int  # in the history; -1 for a message of ours
    message: Message
    status: Status = "kept"
    reason: str = "fits"

    def changed(self, content: Any, status: Status, reason: str) -> "Line":
        return Line(self.position, {**self.message, "content": content}, status, reason)

    def dropped(self, reason: str) -> "Line":
        return self._replace(status="dropped", reason=reason)


def sent(lines: Sequence[Line]) -> list[Message]:
    return [line.message for line in lines if line.status != "dropped"]


def is_instruction(message: Message) -> bool:
    return message["role"] in ("system", "developer")


def turn_starts(messages: Sequence[Message], first: int) -> list[int]:
    """A turn is what a user says and all that follows it. An instruction goes with the turn after it."""
    starts: list[int] = [first] if first < len(messages) else []
    for position in range(first + 1, len(messages)):
        message = messages[position]
        if message["role"] == "user" and (isinstance(message.get("content"), str) or not result_ids(message)):
            while position > starts[-1] and is_instruction(messages[position - 1]):
                position -= 1
            if position > starts[-1]:
                starts.append(position)
    return starts


def call_ids(message: Message) -> set[str]:
    calls = [*(message.get("tool_calls") or ()), *_blocks(message, "tool_use")]
    return {call.get("id") for call in calls}


def result_ids(message: Message) -> set[Any]:
    if message["role"] == "tool":
        return {message.get("tool_call_id")}
    return {block.get("tool_use_id") for block in _blocks(message, "tool_result")}


def rounds(lines: Sequence[Line]) -> Iterator[list[Line]]:
    """Each message with the results that answer it. What no provider would accept is marked as dropped."""
    index = 0
    while index < len(lines):
        opener, end = lines[index], index + 1
        while end < len(lines) and result_ids(lines[end].message):
            end += 1
        waiting = set() if result_ids(opener.message) else call_ids(opener.message)
        group = []
        for line in lines[index:end]:
            answered = result_ids(line.message)
            group.append(line if answered <= waiting else line.dropped("a tool result without its call"))
            waiting -= answered if answered <= waiting else set()
        yield [line.dropped("a tool call without all its results") for line in group] if waiting else group
        index = end


def map_texts(content: Any, change: Callable[[str], str]) -> Any:
    """Change the text of a content, leaving its other blocks and marks such as `cache_control` alone."""
    if isinstance(content, str):
        return change(content)
    if isinstance(content, list):
        return [map_texts(block, change) for block in content]
    if content and content.get("type") == "text":
        return {**content, "text": change(content.get("text", ""))}
    if content and content.get("type") == "tool_result" and content.get("content"):
        return {**content, "content": map_texts(content["content"], change)}
    return content


def texts_of(content: Any) -> list[str]:
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    map_texts(content, note)
    return texts


def with_preface(message: Message, preface: str) -> Message:
    """The message with text put before its own. Reasoning blocks must stay first."""
    content = message.get("content") or ""
    if not preface:
        return message
    if isinstance(content, str):
        return {**message, "content": f"{preface}\n\n{content}" if content else preface}
    at = sum(len(_blocks(message, kind)) for kind in ("thinking", "redacted_thinking", "reasoning"))
    return {**message, "content": [*content[:at], {"type": "text", "text": preface}, *content[at:]]}


def _blocks(message: Message, kind: str) -> list[Any]:
    content = message.get("content")
    blocks = content if isinstance(content, list) else ()
    return [block for block in blocks if not isinstance(block, str) and block.get("type") == kind]
