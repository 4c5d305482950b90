"""A packed prompt: its report, its candidates and the messages as they are sent."""

import json
from typing import Any

from budget_plugins.core.chat import Message, text_of
from budget_plugins.core.markup import Html, folded, join, note, shortened, tag, text_block
from budget_plugins.selection.display import selection_html

_FIRST_MESSAGES, _LAST_MESSAGES = 2, 10
_MESSAGE_CHARACTERS = 3000


def packed_html(packed: Any) -> Html:
    """`Packed` imports this module to draw itself, so it is read by its shape."""
    messages = packed.messages
    hidden = max(0, len(messages) - _FIRST_MESSAGES - _LAST_MESSAGES)
    sent = folded(
        f"Messages as sent: {len(messages):,}",
        *map(_message, messages[:_FIRST_MESSAGES]),
        note(f"{hidden:,} more messages not shown") if hidden else "",
        *map(_message, messages[_FIRST_MESSAGES + hidden :]),
    )
    return selection_html(packed.report, packed.candidates, sent)


def _message(message: Message) -> Html:
    calls = [json.dumps(call, ensure_ascii=False, default=str) for call in message.get("tool_calls") or ()]
    text = "\n".join(filter(None, [text_of(message), *calls]))
    return join([note(tag("b", message["role"])), text_block(shortened(text, _MESSAGE_CHARACTERS))])
