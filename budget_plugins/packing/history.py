"""The earlier turns of a conversation, under the policies."""

from collections.abc import Sequence
from typing import NamedTuple

from budget_plugins.core.calls import Steps
from budget_plugins.core.chat import Message, text_of
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing.folding import shortened, summarize
from budget_plugins.packing.policies import Folding, Policies, Relevance
from budget_plugins.packing.repeats import Repeats
from budget_plugins.packing.results import cost, stubbed
from budget_plugins.packing.turns import Line, result_ids, rounds
from budget_plugins.packing.window import Window
from budget_plugins.packing.wording import summary_messages, without_passages
from budget_plugins.scoring.scorers import score

_SUMMARY_SHARE = 0.4  # the most of the history's tokens that a summary may take
_READ_CHARACTERS = 4000  # of an old turn, to judge its relevance


class Past(NamedTuple):
    lines: list[Line]
    tokens: int
    folded: int = 0  # messages before this position are in the summary
    notes: tuple[str, ...] = ()


class History:
    def __init__(
        self,
        messages: Sequence[Message],
        bounds: Sequence[int],
        policies: Policies,
        repeats: Repeats,
        tokenizer: Tokenizer,
        most: int,
    ) -> None:
        """Turn `i` is `messages[bounds[i]:bounds[i + 1]]`; `most` is the free budget."""
        self._messages, self._bounds, self._policies = messages, bounds, policies
        self._repeats, self._tokenizer, self._most = repeats, tokenizer, most
        self._count = len(bounds) - 1
        self._cleaned: dict[int, list[Line]] = {}
        self._window = Window(self._turn, self._count, tokenizer, most)
        window, folding = policies.window, policies.folding
        self._oldest = 0 if window.turns is None else max(0, self._count - window.turns)
        if folding and folding.every:  # the previous turn stays verbatim
            self._oldest = max(self._oldest, (self._count - 1) // folding.every * folding.every)

    def demand(self) -> int:
        wants_more = self._oldest and (self._policies.folding or self._policies.relevance)
        return self._most if wants_more else self._window.demand(self._oldest)

    def previous_turn_cost(self) -> int:
        return self._window.form(self._count - 1, small=True)[1] if self._count > self._oldest else 0

    def recent_results_cost(self) -> int:
        """The most that tool results took in one of the last few turns."""
        turns = (self._turn(index) for index in reversed(range(max(0, self._count - 4), self._count)))
        results = ([line for line in turn if result_ids(line.message)] for turn in turns)
        return max((cost(self._tokenizer, lines, self._most) for lines in results), default=0)

    def fit(self, tokens: int, query: str) -> Steps[Past]:
        policies, step = self._policies, self._policies.window.step
        plain = self._window.fit(tokens, self._oldest, step)
        if plain.first == 0 or not (policies.folding or policies.relevance):
            return Past(plain.lines, plain.tokens)
        spare = tokens - (self.previous_turn_cost() if plain.first < self._count else 0)
        for_summary = min(self._summary_cost(policies.folding), int(tokens * _SUMMARY_SHARE), spare)
        for_relevant = (
            min(int(tokens * policies.relevance.share), spare - for_summary) if policies.relevance else 0
        )
        recent = self._window.fit(tokens - for_summary - for_relevant, self._oldest, step)
        summary, notes = list[Line](), tuple[str, ...]()
        if policies.folding:
            try:
                summary, notes = yield from self._summary(policies.folding, recent.first, for_summary)
            except Exception as error:  # the user's turn matters more than the summary
                notes = (f"the summarizer failed with {type(error).__name__}, so old turns were dropped",)
                recent = self._window.fit(tokens - for_relevant, self._oldest, step)
        relevant = []
        if policies.relevance:
            room = tokens - recent.tokens - cost(self._tokenizer, summary, tokens)
            relevant = yield from self._relevant(
                policies.relevance, recent.first, min(room, for_relevant), query
            )
        if not summary and not relevant:
            return Past(plain.lines, plain.tokens, notes=notes)
        extra = [*summary, *relevant]
        folded = self._bounds[recent.first] if summary else 0
        return Past(
            [*extra, *recent.lines], recent.tokens + cost(self._tokenizer, extra, tokens), folded, notes
        )

    def _raw(self, index: int) -> Sequence[Message]:
        return self._messages[self._bounds[index] : self._bounds[index + 1]]

    def _turn(self, index: int) -> list[Line]:
        for newer in range(self._count - 1 - len(self._cleaned), index - 1, -1):
            lines = [Line(*pair) for pair in enumerate(self._raw(newer), self._bounds[newer])]
            self._cleaned[newer] = self._repeats.clean([line for group in rounds(lines) for line in group])
        return self._cleaned[index]

    def _summary_lines(self, summary: str) -> list[Line]:
        return [Line(-1, message) for message in summary_messages(summary)]

    def _summary_cost(self, policy: Folding | None) -> int:
        return policy.max_tokens + cost(self._tokenizer, self._summary_lines(""), 1000) + 1 if policy else 0

    def _summary(self, policy: Folding, turns: int, tokens: int) -> Steps[tuple[list[Line], tuple[str, ...]]]:
        room = tokens - (self._summary_cost(policy) - policy.max_tokens)
        if room < 1:
            return [], ("there was no room for a summary",)
        summary = yield from summarize(policy, self._tokenizer, [self._raw(index) for index in range(turns)])
        text = shortened(summary, room, self._tokenizer)
        notes = () if text == summary else (f"the summary was shortened to {room:,} tokens",)
        return self._summary_lines(text) if text else [], notes

    def _relevant(self, policy: Relevance, turns: int, room: int, query: str) -> Steps[list[Line]]:
        from budget_plugins.scoring.lexical import relevance

        if not (turns and query):
            return []
        said = ([text_of(m) for m in self._raw(index) if m["role"] != "tool"] for index in range(turns))
        texts = ["\n".join(map(without_passages, turn))[:_READ_CHARACTERS] for turn in said]
        scores = (
            relevance(query, texts)
            if policy.scorer is None
            else (yield from score(policy.scorer, query, texts))
        )
        # A turn must stand out, since common words alone give nearly every turn some score.
        floor = min(0.0, *scores) if turns < 3 else min(scores)
        floor += (max(scores) - floor) / 2
        chosen: dict[int, list[Line]] = {}
        for index in sorted(range(turns), key=lambda i: (-scores[i], -i))[: policy.turns]:
            if scores[index] > floor:
                lines = [stubbed(self._tokenizer, line) for line in self._turn(index)]
                if (size := cost(self._tokenizer, lines, room)) <= room:
                    chosen[index], room = lines, room - size
        lines = [line for index in sorted(chosen) for line in chosen[index]]
        return [
            line._replace(reason="bears on the query") if line.status == "kept" else line for line in lines
        ]
