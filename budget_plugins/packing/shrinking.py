"""Shrinking a row of turns, or of steps, by degrees."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing.conversation import Step, messages_of
from budget_plugins.packing.policies.window import stepped
from budget_plugins.packing.results import stub
from budget_plugins.packing.tracking import TrackedMessage, cost


class Degree(IntEnum):
    WHOLE = 0
    STUBS = 1


class Form(NamedTuple):
    messages: list[TrackedMessage]
    tokens: int


class Shrinker(NamedTuple):
    tokenizer: Tokenizer
    max_tokens: int
    step: float

    def cost(self, messages: Sequence[TrackedMessage]) -> int:
        return cost(self.tokenizer, messages, self.max_tokens)

    def stubbed(self, tracked: TrackedMessage) -> TrackedMessage:
        message = tracked.message
        short = message.with_results(lambda result: stub(result.text, self.tokenizer, message.documents))
        return tracked.changed(short, "shortened", "an old tool result", "no_room")


class Row:
    """Reads from the newest back and no further than it must, so a long past costs nothing."""

    def __init__(self, read: Callable[[int], Sequence[Step]], count: int, shrinker: Shrinker) -> None:
        self._read, self.count, self._shrinker = read, count, shrinker
        self._forms: dict[tuple[int, Degree], Form] = {}

    def form(self, index: int, degree: Degree) -> Form:
        if (index, degree) not in self._forms:
            messages = list(messages_of(self._read(index)))
            if degree == Degree.STUBS:
                messages = [self._shrinker.stubbed(m) if m.message.results else m for m in messages]
            self._forms[index, degree] = Form(messages, self._shrinker.cost(messages))
        return self._forms[index, degree]

    def demand(self, oldest: int) -> int:
        total = 0
        for index in reversed(range(oldest, self.count)):
            total += self.form(index, Degree.WHOLE).tokens
            if total > self._shrinker.max_tokens:
                break
        return total

    def fit(self, tokens: int, oldest: int) -> tuple[int, Form]:
        """The first item that stays, and all that do. Tool results shrink, oldest first, before any goes."""
        first, used, step = self.count, 0, self._shrinker.step
        while first > oldest and used + (size := self.form(first - 1, Degree.STUBS).tokens) <= tokens:
            first, used = first - 1, used + size
        whole_from = self.count
        if first > oldest:
            first = stepped(first, self.count, step)
        else:
            while whole_from > first:
                used += self.form(whole_from - 1, Degree.WHOLE).tokens
                used -= self.form(whole_from - 1, Degree.STUBS).tokens
                if used > tokens:
                    whole_from = stepped(whole_from, self.count, step)
                    break
                whole_from -= 1
        forms = [self.form(i, Degree(i < whole_from)) for i in range(first, self.count)]
        return first, Form([m for form in forms for m in form.messages], sum(form.tokens for form in forms))
