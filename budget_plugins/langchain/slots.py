"""Which variables of a user's template hold the context, the query, the history and the memory."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.prompts import BasePromptTemplate, MessagesPlaceholder

from budget_plugins.core.chat import Message, Tool
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.langchain.messages import from_dict, to_dicts
from budget_plugins.packing.request import Parts, Request
from budget_plugins.packing.wording import preface

_CONTEXT_NAMES = ("context", "documents", "docs", "passages", "sources", "summaries")
_QUERY_NAMES = ("question", "input", "query")
_SCRATCHPAD = "agent_scratchpad"


class Slots(NamedTuple):
    prompt: BasePromptTemplate[Any]
    context: str | None
    query: str | None
    history: str | None
    memory: str | None
    has_scratchpad: bool

    @classmethod
    def find(
        cls,
        prompt: BasePromptTemplate[Any],
        context: str | None,
        query: str | None,
        history: str | None,
        memory: str | None,
    ) -> "Slots":
        parts = getattr(prompt, "messages", ())
        holders = [part.variable_name for part in parts if isinstance(part, MessagesPlaceholder)]
        texts = [name for name in prompt.input_variables if name not in holders]
        for setting, name, among in (
            ("context", context, texts),
            ("history", history, holders),
            ("memory", memory, texts),
        ):
            if name is not None and name not in among:
                raise InvalidInputError(f"{setting}_key is {name!r}, but the template has only {among}.")
        histories = [name for name in holders if name != _SCRATCHPAD]
        if history is None and len(histories) > 1:
            named = [name for name in histories if "history" in name or name == "messages"]
            if len(named) != 1:
                raise InvalidInputError(f"The template has the placeholders {histories}; pass history_key=.")
            histories = named
        context = context or next((name for name in _CONTEXT_NAMES if name in texts), None)
        memory = memory or ("memory" if "memory" in texts else None)
        query = query or next((name for name in _QUERY_NAMES if name in texts), None)
        return cls(
            prompt, context, query, history or next(iter(histories), None), memory, _SCRATCHPAD in holders
        )

    def request(self, values: Any, tools: Sequence[Tool]) -> Request:
        if not isinstance(values, Mapping):
            values = self.prompt._validate_input(values) if len(self.prompt.input_variables) == 1 else {}
        needed = [*self.prompt.input_variables, *filter(None, [self.query])]
        if missing := [name for name in needed if name not in values and name != self.memory]:
            raise InvalidInputError(f"The prompt's input lacks {missing}; pass a dict with these keys.")
        return self._resolved(values)._request(values, tools)

    def _resolved(self, values: Mapping[str, Any]) -> "Slots":
        """Tell unusual names by their values: a list of documents is the context, a lone text the query."""
        others = [n for n in self.prompt.input_variables if n not in (*self[1:5], _SCRATCHPAD)]
        lists = [
            n
            for n in others
            if isinstance(values[n], list) and all(hasattr(d, "metadata") for d in values[n])
        ]
        context = self.context or (lists[0] if len(lists) == 1 else None)
        texts = [name for name in others if isinstance(values[name], str)]
        if self.query is None and texts and (context or len(texts) == 1):
            # With several, the question is the one that the template asks last.
            marked = self.prompt.format(**{**values, **{name: f"\0{name}\0" for name in texts}})
            last = max(texts, key=lambda name: marked.rfind(f"\0{name}\0"))
            if not (
                self.history and isinstance(getattr(self.prompt, "messages", [0])[-1], MessagesPlaceholder)
            ):
                return self._replace(context=context, query=last)
        return self._replace(context=context)

    def _request(self, values: Mapping[str, Any], tools: Sequence[Tool]) -> Request:
        def given(name: str | None) -> Any:
            value = (values.get(name) if name else None) or ()
            return [value] if isinstance(value, str) else value

        query = str(values[self.query]) if self.query else ""
        history = to_dicts(given(self.history))
        steps = to_dicts(given(_SCRATCHPAD)) if self.has_scratchpad else []
        if steps and self.query:  # the core finds the steps after their question
            history.append({"role": "user", "content": query})

        def compose(parts: Parts) -> list[Message]:
            said = [*parts.history, *(() if self.query else parts.question)]
            context = (
                parts.context
                if self.memory
                else "\n\n".join(filter(None, [preface("", parts.memory), parts.context]))
            )
            if parts.memory and not (self.memory or self.context):
                raise InvalidInputError("The template has no place for memories; add {memory} to it.")
            filled: dict[str | None, Any] = {self.context: context, self.memory: parts.memory}
            filled[self.history] = [
                from_dict(m) for m in (said if self.has_scratchpad else [*said, *parts.steps])
            ]
            if self.has_scratchpad:
                filled[_SCRATCHPAD] = [from_dict(message) for message in parts.steps]
            variables = {**values, **{name: value for name, value in filled.items() if name}}
            return to_dicts(self.prompt.format_prompt(**variables).to_messages())

        return Request(
            query=query,
            passages=given(self.context),
            history=[*history, *steps],
            memory=given(self.memory),
            tools=tools,
            compose=compose,
            ends_in_question=bool(steps) or not self.query,
            is_joined=isinstance(values.get(self.context or ""), str),
        )
