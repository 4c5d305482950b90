"""The shape of a conversation: turns, and rounds of tool calls with their results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from budget_plugins.core.chat import Message
from budget_plugins.core.report import Status
from budget_plugins.packing.content import blocks_of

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
        if message["role"] == "user" and not _answers_calls(message, messages[position - 1]):
            while position > starts[-1] and is_instruction(messages[position - 1]):
                position -= 1
            if position > starts[-1]:
                starts.append(position)
    return starts


def call_ids(message: Message) -> list[Any]:
    # LangChain holds an Anthropic call in both forms.
    return [call.get("id") for call in message.get("tool_calls") or blocks_of(message, "tool_use")]


def result_ids(message: Message) -> list[Any]:
    if message["role"] == "tool":
        return [message.get("tool_call_id")]
    return [block.get("tool_use_id") for block in blocks_of(message, "tool_result")]


def rounds(lines: Sequence[Line]) -> Iterator[list[Line]]:
    """Each message with the results that answer it. What no provider would accept is taken out."""
    index = 0
    while index < len(lines):
        opener, end = lines[index], index + 1
        while end < len(lines) and result_ids(lines[end].message):
            end += 1
        waiting = Counter(call_ids(opener.message))
        group = []
        for line in lines[index:end]:
            answered = Counter(result_ids(line.message))
            if answered <= waiting:
                waiting -= answered
            else:
                line = _without_tools(line, "a tool result without its call")
            group.append(line)
        yield (
            [_without_tools(line, "a tool call without all its results") for line in group]
            if waiting
            else group
        )
        index = end


def _answers_calls(message: Message, before: Message) -> bool:
    if isinstance(message.get("content"), str) or not result_ids(message):
        return False
    return not _own_blocks(message) or set(result_ids(message)) == set(call_ids(before))


def _own_blocks(message: Message) -> list[Any]:
    """What a user says beside the tool results that Anthropic's format puts in the same message."""
    results = blocks_of(message, "tool_result")
    return [block for block in message["content"] if block not in results] if results else []


def _without_tools(line: Line, reason: str) -> Line:
    own = _own_blocks(line.message)
    return line.changed(own, "shortened", reason) if own else line.dropped(reason)
