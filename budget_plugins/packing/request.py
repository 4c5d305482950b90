"""What a caller wants packed, and the result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from budget_plugins.core.chat import Message, Tool, check_message, check_tool, text_of
from budget_plugins.core.checks import check_items
from budget_plugins.core.passage import Passage
from budget_plugins.core.report import Report
from budget_plugins.packing.content import with_preface
from budget_plugins.packing.history import Past
from budget_plugins.packing.turns import Line, is_instruction, rounds, turn_starts
from budget_plugins.packing.wording import TAGS, preface
from budget_plugins.selection.draft import Draft


@dataclass(frozen=True)
class Packed:
    """A prompt that fits. `passages` are in prompt order: the first is number 1."""

    messages: list[dict[str, Any]]
    passages: list[Passage]
    tokens: int
    report: Report
    candidates: list[Passage] = field(repr=False)

    def _repr_html_(self) -> str:
        from budget_plugins.packing.display import packed_html

        return packed_html(self)


class Parts(NamedTuple):
    """What there is room for. `history` begins with its standing instructions."""

    history: Sequence[Message] = ()
    question: Sequence[Message] = ()
    context: str = ""
    memory: str = ""
    steps: Sequence[Message] = ()  # tool calls and results since the user's message


class Filled(NamedTuple):
    """Each flexible section as it was fitted, and its tokens."""

    past: Past
    steps: list[Line]
    memory: Draft
    passages: Draft
    tokens: dict[str, int]


class Request:
    """Sorts a conversation into standing instructions, earlier turns and the current one.

    With no `query`, the history's last turn is the current one. An adapter whose user has a template
    passes `compose`, and then `query` only steers selection. `tags` are those that enclose the context, and
    `is_joined` says that the one passage is context which the user has already rendered.
    """

    def __init__(
        self,
        *,
        system: Message | None = None,
        query: str = "",
        passages: Any = (),
        history: Any = (),
        memory: Any = (),
        tools: Any = (),
        compose: Callable[[Parts], list[Message]] | None = None,
        ends_in_question: bool | None = None,
        tags: Iterable[str] = TAGS,
        is_joined: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        self.system, self.passages, self.memory = system, passages, memory
        self.tools: list[Tool] = [
            check_tool(t, f"tools[{i}]") for i, t in enumerate(check_items("tools", tools))
        ]
        self.messages = [
            check_message(message, i) for i, message in enumerate(check_items("history", history))
        ]
        self.compose = compose or self._compose
        self.is_templated, self.tags, self.is_joined, self.notes = bool(compose), tags, is_joined, notes
        first = next((i for i, m in enumerate(self.messages) if not is_instruction(m)), len(self.messages))
        self.instructions = self._lines(0, first)
        self.bounds = [*turn_starts(self.messages, first), len(self.messages)]
        self.question: list[Line] = (
            [Line(-1, {"role": "user", "content": query})] if query and not compose else []
        )
        self.steps: list[Line] = []
        if (not query if ends_in_question is None else ends_in_question) and len(self.bounds) > 1:
            end = self.bounds.pop()
            lines = [line for group in rounds(self._lines(self.bounds[-1], end)) for line in group]
            asked = next((i for i, line in enumerate(lines) if not is_instruction(line.message)), 0)
            asked += lines[asked].message["role"] == "user" and lines[asked].status != "dropped"
            self.question, self.steps = lines[:asked], lines[asked:]
            query = query or "".join(text_of(line.message) for line in self.question[-1:])
        self.query = query

    def _lines(self, start: int, end: int) -> list[Line]:
        return [Line(position, self.messages[position]) for position in range(start, end)]

    def _compose(self, parts: Parts) -> list[Message]:
        # What changes with each question comes last, so that the start of the prompt can be cached.
        asked = list(parts.question)
        if text := preface(parts.context, parts.memory):
            last = asked.pop() if asked and asked[-1]["role"] == "user" else {"role": "user"}
            asked.append(with_preface(last, text))
        return [*filter(None, [self.system]), *parts.history, *asked, *parts.steps]
