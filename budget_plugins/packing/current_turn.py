"""The turn being answered: the user's message, and the agent's rounds of tool calls since."""

from collections.abc import Sequence

from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing.content import with_preface
from budget_plugins.packing.results import cost, emptied, excerpted
from budget_plugins.packing.turns import Line, rounds
from budget_plugins.packing.window import Window
from budget_plugins.packing.wording import left_out

_EARLIER_SHARE = 1 / 3  # for earlier rounds, while the latest wants the rest
_NOTICE_TOKENS = 24


class Rounds:
    """What followed the user's message. The latest round always stays, with its results cut if need be."""

    def __init__(self, lines: Sequence[Line], tokenizer: Tokenizer, most: int, step: float) -> None:
        groups = list(rounds([line for line in lines if line.status != "dropped"]))
        self._refused = [line for line in lines if line.status == "dropped"]
        self._latest = groups.pop() if groups else []
        self._earlier = Window(groups.__getitem__, len(groups), tokenizer, most)
        self._tokenizer, self._step = tokenizer, step
        self._latest_cost = cost(tokenizer, self._latest, most)

    def smallest(self) -> list[Line]:
        return [emptied(self._tokenizer, line) for line in self._latest]

    def demand(self) -> int:
        return self._latest_cost + self._earlier.demand(0)

    def fit(self, tokens: int, query: str) -> tuple[list[Line], int]:
        tokenizer, least = self._tokenizer, cost(self._tokenizer, self.smallest(), tokens)
        room = min(tokens - least, max(int(tokens * _EARLIER_SHARE), tokens - self._latest_cost))
        earlier = self._earlier.fit(room, 0, self._step)
        notice = _NOTICE_TOKENS if earlier.first and room >= _NOTICE_TOKENS else 0
        if notice:
            earlier = self._earlier.fit(room - notice, 0, self._step)
        lines = [*earlier.lines, *excerpted(tokenizer, self._latest, tokens - earlier.tokens - notice, query)]
        if notice:
            marker = left_out(earlier.first, "earlier steps")
            lines[0] = lines[0]._replace(message=with_preface(lines[0].message, marker))
        return [*self._refused, *lines], cost(tokenizer, lines, 2 * tokens + least)
