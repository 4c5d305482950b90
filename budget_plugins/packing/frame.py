"""The frame of a prompt: what is always sent, and where the sections go in it."""

from collections.abc import Sequence

from budget_plugins.chat import codecs
from budget_plugins.chat.counting import count_chat, count_message
from budget_plugins.chat.dicts import OPENAI
from budget_plugins.chat.messages import Message, new_message
from budget_plugins.chat.tools import Tool
from budget_plugins.chat.turns import Outline
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing.conversation import Conversation
from budget_plugins.packing.policies import Deduplication
from budget_plugins.packing.request import PromptParts, Request
from budget_plugins.packing.tracking import sent
from budget_plugins.packing.wording import preface


class Frame:
    """`query` is what is being asked: the request's own, or else the history's last question."""

    def __init__(
        self, request: Request, outline: Outline, tokenizer: Tokenizer, deduplication: Deduplication | None
    ) -> None:
        self.request, self._tokenizer = request, tokenizer
        last = outline.message(len(outline.items) - 1) if outline.items else None
        self.codec = request.codec or (last.codec if last else OPENAI)
        self._system = self._read_system(request.system)
        instructions = [message.text for message in self.compose(PromptParts()) if message.is_instruction]
        standing = [*instructions, request.query]
        self.conversation = Conversation(outline, request.has_question, deduplication, standing)
        self.question = sent(self.conversation.question)
        if request.query and not (request.compose or request.has_question):
            self.question = [new_message("user", request.query, self.codec)]
        self.query = request.query or "".join(message.text for message in self.question[-1:])

    @property
    def required(self) -> PromptParts:
        return PromptParts(sent(self.conversation.instructions), self.question)

    def compose(self, parts: PromptParts) -> list[Message]:
        if self.request.compose:
            return self.request.compose(parts)
        # What changes with each question comes last, so that the start of the prompt can be cached.
        asked = list(parts.question)
        if text := preface(parts.context, parts.memory):
            is_asked = bool(asked) and asked[-1].role == "user"
            asked.append(
                asked.pop().with_preface(text) if is_asked else new_message("user", text, self.codec)
            )
        return [*self._system, *parts.history, *asked, *parts.steps]

    def fixed_tokens(self, tools: Sequence[Tool]) -> dict[str, int]:
        """The tokens of the parts that are never dropped."""
        messages = self.compose(self.required)
        spoken = count_chat(self._tokenizer, messages)
        system = min(spoken, sum(count_message(self._tokenizer, m) for m in messages if m.is_instruction))
        for_tools = count_chat(self._tokenizer, messages, tools) - spoken if tools else 0
        return {"system": system, "query": spoken - system, "tools": for_tools}

    def wrapper_tokens(self, *, context: str = "", memory: str = "") -> int:
        """What a text of one token adds, besides itself."""
        filled = self.required._replace(context=context, memory=memory)
        with_it, without = (count_chat(self._tokenizer, self.compose(p)) for p in (filled, self.required))
        return max(0, with_it - without - 1)

    def _read_system(self, system: object) -> list[Message]:
        if not system:
            return []
        if isinstance(system, str):
            return [new_message("system", system, self.codec)]
        return [codecs.read(system, "system")]
