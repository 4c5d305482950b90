"""Keeping the newest of a row of things that stay or go whole: turns, or rounds of tool calls."""

from collections.abc import Callable
from typing import NamedTuple

from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing.results import cost, stubbed
from budget_plugins.packing.turns import Line


class Kept(NamedTuple):
    first: int
    lines: list[Line]
    tokens: int


class Window:
    """Reads from the newest back and no further than it must, so a long past costs nothing."""

    def __init__(
        self, read: Callable[[int], list[Line]], count: int, tokenizer: Tokenizer, most: int
    ) -> None:
        self._read, self.count, self._tokenizer, self._most = read, count, tokenizer, most
        self._forms: dict[tuple[int, bool], tuple[list[Line], int]] = {}

    def form(self, index: int, *, small: bool) -> tuple[list[Line], int]:
        """One item and its tokens; `small` has its tool results as stubs."""
        if (index, small) not in self._forms:
            lines = self._read(index)
            if small:
                lines = [stubbed(self._tokenizer, line) for line in lines]
            other = self._forms.get((index, not small))
            same = other is not None and other[0] == lines
            self._forms[index, small] = (
                other if other and same else (lines, cost(self._tokenizer, lines, self._most))
            )
        return self._forms[index, small]

    def demand(self, oldest: int) -> int:
        total = 0
        for index in reversed(range(oldest, self.count)):
            total += self.form(index, small=False)[1]
            if total > self._most:
                break
        return total

    def fit(self, tokens: int, oldest: int, step: float) -> Kept:
        """Tool results shrink, oldest first, before anything is dropped."""
        first, used = self.count, 0
        while first > oldest and used + (size := self.form(first - 1, small=True)[1]) <= tokens:
            first, used = first - 1, used + size
        whole_from = self.count
        if first > oldest:
            first = self._stepped(first, step)
        else:
            while whole_from > first:
                used += self.form(whole_from - 1, small=False)[1] - self.form(whole_from - 1, small=True)[1]
                if used > tokens:
                    whole_from = self._stepped(whole_from, step)
                    break
                whole_from -= 1
        forms = [self.form(index, small=index < whole_from) for index in range(first, self.count)]
        return Kept(first, [line for lines, _ in forms for line in lines], sum(size for _, size in forms))

    def _stepped(self, first: int, step: float) -> int:
        """The roundest binary number within reach. It holds for several turns with no state kept."""
        reach = int((self.count - first) * step)
        return max(range(first, first + reach + 1), key=lambda index: index & -index)
