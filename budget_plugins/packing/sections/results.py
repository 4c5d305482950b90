"""The agent's steps since the user's message. The latest always stays, with its results cut if need be."""

from collections.abc import Iterable

from budget_plugins.core.calls import Steps
from budget_plugins.core.report import Entry
from budget_plugins.packing.allocation import Demand
from budget_plugins.packing.conversation import Conversation, messages_of
from budget_plugins.packing.latest_step import LatestStep
from budget_plugins.packing.sections.base import FittedSection, entry, entry_of
from budget_plugins.packing.shrinking import Row, Shrinker
from budget_plugins.packing.tracking import sent
from budget_plugins.packing.wording import left_out

_EARLIER_SHARE = 1 / 3  # for earlier steps, while the latest wants the rest
_NOTICE_TOKENS = 24


class ResultsSection:
    def __init__(self, conversation: Conversation, shrinker: Shrinker, query: str) -> None:
        self._all, self._shrinker = list(messages_of(conversation.steps)), shrinker
        steps = [step for step in conversation.steps if sent(step)]
        self._latest = LatestStep(steps.pop() if steps else [], shrinker, query)
        self._earlier = Row(lambda index: [steps[index]], len(steps), shrinker)

    def prepare(self, max_tokens: int) -> Steps[None]:
        yield from ()

    def claim(self) -> Demand:
        return Demand(self._latest.least, self._latest.wanted + self._earlier.demand(0))

    def fit(self, tokens: int) -> FittedSection:
        room = min(
            tokens - self._latest.least, max(int(tokens * _EARLIER_SHARE), tokens - self._latest.wanted)
        )
        first, earlier = self._earlier.fit(room, 0)
        notice = _NOTICE_TOKENS if first and room >= _NOTICE_TOKENS else 0
        if notice:
            first, earlier = self._earlier.fit(room - notice, 0)
        messages = [*earlier.messages, *self._latest.fit(tokens - earlier.tokens - notice)]
        if notice and not messages[0].message.is_sealed:
            marked = messages[0].message.with_preface(left_out(first, "earlier steps"))
            messages[0] = messages[0]._replace(message=marked)
        return FittedSection(self._shrinker.cost(messages), messages, evicted=first)

    def entries(self, fitted: FittedSection) -> Iterable[Entry]:
        kept = {tracked.position: tracked for tracked in fitted.messages}
        for tracked in self._all:
            if tracked.position in kept or tracked.status == "dropped":
                yield entry_of("results", kept.get(tracked.position, tracked))
            else:
                yield entry("results", tracked.position, "dropped", "an earlier step", "no_room")
