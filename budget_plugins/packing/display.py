"""A packed prompt: its report, its candidates and the messages as they are sent."""

import json

from budget_plugins.core.chat import Message, text_of
from budget_plugins.core.markup import Html, abridge, folded, join, note, tag, text_block
from budget_plugins.packing.request import Packed
from budget_plugins.selection.display import selection_html

_FIRST_MESSAGES, _LAST_MESSAGES = 2, 10
_MESSAGE_CHARACTERS = 3000


def packed_html(packed: Packed) -> Html:
    messages = packed.messages
    hidden = max(0, len(messages) - _FIRST_MESSAGES - _LAST_MESSAGES)
    sent = folded(
        f"Messages as sent: {len(messages):,}",
        *map(_message, messages[:_FIRST_MESSAGES]),
        note(f"… {hidden:,} more …") if hidden else "",
        *map(_message, messages[_FIRST_MESSAGES + hidden :]),
    )
    return selection_html(packed.report, packed.candidates, sent)


def _message(message: Message) -> Html:
    calls = [json.dumps(call, ensure_ascii=False, default=str) for call in message.get("tool_calls") or ()]
    text = "\n".join(filter(None, [text_of(message), *calls]))
    return join([note(tag("b", message["role"])), text_block(abridge(text, _MESSAGE_CHARACTERS))])
