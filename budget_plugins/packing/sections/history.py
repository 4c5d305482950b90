"""The earlier turns of a conversation, under the policies."""

from collections.abc import Iterable

from budget_plugins.chat.messages import Codec
from budget_plugins.core.calls import Steps
from budget_plugins.core.report import Entry
from budget_plugins.packing.allocation import Demand
from budget_plugins.packing.conversation import Conversation, messages_of
from budget_plugins.packing.policies import Policies
from budget_plugins.packing.policies.folding import Summary
from budget_plugins.packing.policies.recall import Recall
from budget_plugins.packing.policies.relevance import RelevantTurns
from budget_plugins.packing.sections.base import FittedSection, entry, entry_of
from budget_plugins.packing.shrinking import Degree, Form, Row, Shrinker
from budget_plugins.packing.tracking import OURS
from budget_plugins.packing.wording import SUMMARY_OF_TURNS

_RECENT_TURNS = 4


class HistorySection:
    def __init__(
        self, conversation: Conversation, policies: Policies, shrinker: Shrinker, query: str, codec: Codec
    ) -> None:
        self._conversation, self._shrinker = conversation, shrinker
        self._count = count = conversation.turn_count
        self._turns = Row(conversation.turn, count, shrinker)
        window, folding = policies.window, policies.folding
        self._oldest = max(0, count - window.turns) if window and window.turns is not None else 0
        if folding and folding.every:  # the previous turn stays verbatim
            self._oldest = max(self._oldest, (count - 1) // folding.every * folding.every)
        self._recalls: list[Recall] = []
        if folding:
            read = conversation.as_given
            self._recalls.append(Summary(folding, shrinker.tokenizer, read, SUMMARY_OF_TURNS, codec))
        if policies.relevance:
            self._recalls.append(RelevantTurns(policies.relevance, query, conversation.as_given, self._small))

    @property
    def recalls(self) -> bool:
        return bool(self._recalls)

    def previous_turn_cost(self) -> int:
        return self._small(self._count - 1).tokens if self._count > self._oldest else 0

    def recent_results_cost(self) -> int:
        """The most that tool results took in one of the last few turns."""
        turns = map(self._conversation.turn, range(max(0, self._count - _RECENT_TURNS), self._count))
        results = ([m for m in messages_of(turn) if m.message.results] for turn in turns)
        return max(map(self._shrinker.cost, results), default=0)

    def prepare(self, max_tokens: int) -> Steps[None]:
        if self._recalls:
            window, rooms = self._window_beside_recalls(max_tokens)
            for recall, room in zip(self._recalls, rooms, strict=True):
                if window.evicted and room:
                    yield from recall.prepare(window.evicted)

    def claim(self) -> Demand:
        wants_all = self._oldest and self._recalls
        return Demand(wanted=self._shrinker.max_tokens if wants_all else self._turns.demand(self._oldest))

    def fit(self, tokens: int) -> FittedSection:
        window, rooms = self._window_beside_recalls(tokens)
        if not (self._recalls and window.evicted):
            return window
        recalled = [
            recall.fit(window.evicted, room) for recall, room in zip(self._recalls, rooms, strict=True)
        ]
        notes = tuple(note for each in recalled for note in each.notes)
        if not (extra := [message for each in recalled for message in each.messages]):
            return self._window(tokens)._replace(notes=notes)
        return window._replace(
            tokens=window.tokens + self._shrinker.cost(extra),
            messages=[*extra, *window.messages],
            is_folded=any(each.is_summary for each in recalled),
            notes=notes,
        )

    def entries(self, fitted: FittedSection) -> Iterable[Entry]:
        conversation = self._conversation
        start, excluded_end, end = (conversation.start_of(turn) for turn in (0, self._oldest, self._count))
        folded_end = conversation.start_of(fitted.evicted) if fitted.is_folded else start
        entries = [entry_of("history", tracked) for tracked in conversation.instructions]
        for position in range(start, end):
            cause = "setting" if position < excluded_end else "no_room"
            if position < folded_end:
                entries.append(entry("history", position, "rewritten", "folded into the summary", cause))
            else:
                entries.append(entry("history", position, "dropped", "an older turn", cause))
        for tracked in fitted.messages:
            if tracked.position != OURS:
                entries[tracked.position] = entry_of("history", tracked)
        return [*entries, *(entry_of("history", tracked) for tracked in conversation.question)]

    def _small(self, turn: int) -> Form:
        return self._turns.form(turn, Degree.STUBS)

    def _window(self, tokens: int) -> FittedSection:
        first, form = self._turns.fit(tokens, self._oldest)
        return FittedSection(form.tokens, form.messages, evicted=first)

    def _window_beside_recalls(self, tokens: int) -> tuple[FittedSection, list[int]]:
        """The newest turns, and the room that is set aside for each recall once any turn has to go."""
        window, rooms = self._window(tokens), list[int]()
        spare = tokens - (self.previous_turn_cost() if window.evicted < self._count else 0)
        for recall in self._recalls:
            rooms.append(max(0, min(recall.room(tokens), spare - sum(rooms))))
        return self._window(tokens - sum(rooms)) if window.evicted and sum(rooms) else window, rooms
