"""Which variables of a user's template hold the context, the query, the history and the memory."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from langchain_core.prompts import BasePromptTemplate, HumanMessagePromptTemplate, MessagesPlaceholder

from budget_plugins.core.errors import InvalidInputError

SCRATCHPAD = "agent_scratchpad"
_CONTEXT_NAMES = ("context", "documents", "docs", "passages", "sources", "summaries")
_QUERY_NAMES = ("question", "input", "query")
_SOUNDS_LIKE_A_QUERY = re.compile("question|query|input|ask|message|prompt", re.IGNORECASE)


class Slots(NamedTuple):
    context: str | None
    query: str | None
    history: str | None
    memory: str | None

    def by_name(self, prompt: BasePromptTemplate[Any]) -> "Slots":
        """Check the slots that the user named, and find the others by their usual names."""
        holders = list(placeholders(prompt))
        texts = [n for n in (*prompt.input_variables, *prompt.partial_variables) if n not in holders]
        for setting, among in (("context", texts), ("history", holders), ("memory", texts)):
            if (name := getattr(self, setting)) is not None and name not in among:
                raise InvalidInputError(f"{setting}_key is {name!r}, but the template has only {among}.")
        # A placeholder that is already filled holds examples, not the conversation.
        histories = [n for n in holders if n != SCRATCHPAD and not prompt.partial_variables.get(n)]
        if self.history is None and len(histories) > 1:
            named = [n for n in histories if "history" in n] or [n for n in histories if n == "messages"]
            if len(named) != 1:
                raise InvalidInputError(f"The template has the placeholders {histories}; pass history_key=.")
            histories = named
        return Slots(
            self.context or next((name for name in _CONTEXT_NAMES if name in texts), None),
            self.query or next((name for name in _QUERY_NAMES if name in texts), None),
            self.history or next(iter(histories), None),
            self.memory or ("memory" if "memory" in prompt.input_variables else None),
        )

    def by_value(self, prompt: BasePromptTemplate[Any], values: Mapping[str, Any]) -> "Slots":
        """A lone list of documents is the context; the query is what the user says after the history."""
        parts, holders = getattr(prompt, "messages", []), placeholders(prompt)
        others = [name for name in prompt.input_variables if name not in self and name not in holders]
        lists = [name for name in others if _is_document_list(values[name])]
        asked = others if self.history is None else []
        for part in parts[parts.index(holders[self.history]) + 1 :] if self.history else parts:
            if isinstance(part, HumanMessagePromptTemplate):
                asked = [name for name in others if name in part.input_variables] or asked
            elif isinstance(part, MessagesPlaceholder) and values.get(part.variable_name):
                asked = asked if part.variable_name == SCRATCHPAD else [part.variable_name]
        asked = [name for name in asked if name not in lists]
        asked = [name for name in asked if _SOUNDS_LIKE_A_QUERY.search(name)] or asked
        if self.query is None and len(asked) > 1:
            raise InvalidInputError(f"Any of {asked} may hold the question; pass query_key=.")
        context = self.context or (lists[0] if len(lists) == 1 else None)
        return self._replace(context=context, query=self.query or next(iter(asked), None))


def _is_document_list(value: object) -> bool:
    return isinstance(value, list) and all(hasattr(item, "metadata") for item in value)


def placeholders(prompt: BasePromptTemplate[Any]) -> dict[str, MessagesPlaceholder]:
    parts = getattr(prompt, "messages", ())
    return {part.variable_name: part for part in parts if isinstance(part, MessagesPlaceholder)}
