"""The ledger: a turn of our own that says which turns are missing, and keeps the values that left with them.

It stands after the last turn that lost text. Whatever changes it has changed the text before it too, so it
costs the provider's cache nothing.
"""

import bisect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from budget_plugins.chat.messages import Codec, Message
from budget_plugins.core.fitting import most_that_fit
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing.conversation import Conversation
from budget_plugins.packing.ledger.notes import Notes, Source
from budget_plugins.packing.sections.base import FittedSection
from budget_plugins.packing.tracking import OURS, TrackedMessage, cost
from budget_plugins.packing.wording import LEDGER, aside, left_out

_MESSAGES_READ = 600  # further back, only what the user said is read
_NOTES_READ = 4  # for each token of the cap
_TOKENS_OF_A_NOTE = 8


class Losses(NamedTuple):
    """What the other sections could not send.

    Attributes:
        evicted: The turns that left for want of room.
        shown: For each message that lost text, by its position, what is left of it.
        returned: The positions in evicted turns that are sent all the same.
        next_turn: The first turn after the last loss.
        notices: What the model is not told elsewhere.
    """

    evicted: range
    shown: tuple[tuple[int, str], ...]
    returned: frozenset[int]
    next_turn: int
    notices: tuple[str, ...]


class Ledger:
    """It depends on what the other sections lose, so it is fitted to their `Losses`."""

    def __init__(self, conversation: Conversation, oldest: int, tokenizer: Tokenizer, codec: Codec) -> None:
        self._conversation, self._oldest, self._tokenizer, self._codec = (
            conversation,
            oldest,
            tokenizer,
            codec,
        )
        self._fitted: dict[tuple[Losses, int, int], FittedSection] = {}

    def losses(self, history: FittedSection, results: FittedSection) -> Losses | None:
        conversation = self._conversation
        latest = conversation.steps[-1][0].position if conversation.steps else len(conversation.outline.items)
        messages = [m for m in (*history.messages, *results.messages) if OURS < m.position < latest]
        shown = tuple((m.position, _shown(m)) for m in messages if m.cause == "no_room")
        evicted = range(self._oldest, history.evicted)
        if not (shown or evicted):
            return None
        window_start = conversation.start_of(history.evicted)
        returned = frozenset(m.position for m in messages if m.position < window_start)
        bounds = conversation.outline.bounds
        missing = len(evicted) - sum(
            bounds[history.evicted] > at and _is_bound(bounds, at) for at in returned
        )
        notices = [left_out(missing, "earlier turn")] if missing > 0 and not history.is_folded else []
        if results.unmarked:
            notices.append(left_out(results.unmarked, "earlier step", "of the reply to the next request"))
        after_shown = bisect.bisect_right(bounds, shown[-1][0]) if shown else 0
        next_turn = min(max(history.evicted, after_shown), conversation.turn_count)
        return Losses(evicted, shown, returned, next_turn, tuple(notices))

    def fit(self, losses: Losses, tokens: int, cap: int) -> FittedSection:
        """The notices may take all of `tokens`; with notes it stays within `cap` too."""
        key = losses, min(tokens, cap), tokens >= self._form(losses, "").tokens
        if key not in self._fitted:
            self._fitted[key] = self._fit(losses, tokens, cap)
        return self._fitted[key]

    def _fit(self, losses: Losses, tokens: int, cap: int) -> FittedSection:
        bare = self._form(losses, "")
        if bare.tokens > tokens:
            return FittedSection(notes=("there was no room to tell the model of the missing turns",))
        if min(tokens, cap) <= bare.tokens + 2 * _TOKENS_OF_A_NOTE:
            return bare
        notes = self._notes(losses, cap)
        fitted, _ = most_that_fit(
            lambda count: self._form(losses, notes.text(count)),
            lambda section: section.tokens,
            count=len(notes.ranked),
            limit=min(tokens, cap),
            empty=bare,
            guess=min(tokens, cap) // _TOKENS_OF_A_NOTE,
            slack=cap // 50,
        )
        return fitted

    def _form(self, losses: Losses, notes: str) -> FittedSection:
        text = "\n".join([*losses.notices, LEDGER, notes] if notes else losses.notices)
        messages = [TrackedMessage(OURS, message) for message in aside(text, self._codec)] if text else []
        return FittedSection(cost(self._tokenizer, messages), aside=messages, evicted=losses.next_turn)

    def _notes(self, losses: Losses, cap: int) -> Notes:
        conversation, outline = self._conversation, self._conversation.outline
        start, window_start = conversation.start_of(self._oldest), conversation.start_of(losses.evicted.stop)
        end = max(window_start, losses.shown[-1][0] + 1 if losses.shown else 0)
        end += end < len(outline.items) and bool(outline.message(end).results)
        near = max(start, end - _MESSAGES_READ)
        far = [at for at in outline.bounds if start <= at < near]
        shown = dict(losses.shown)
        for position in itertools.chain(range(near, window_start), far):
            if position < window_start and position not in losses.returned:
                shown[position] = ""
        lost = itertools.chain(self._sources(range(near, end), shown), self._sources(far, shown))
        later = self._sources(range(end, len(outline.items)), {})
        return Notes(lost, later, _NOTES_READ * cap)

    def _sources(self, positions: Sequence[int], shown: Mapping[int, str]) -> Iterator[Source]:
        """Newest first. A message with a record key is left out: a note would outlive its changes."""
        results: dict[str | None, list[tuple[int, Source]]] = {}
        for position in reversed(positions):
            message = self._conversation.current(position)
            if message is None or message.is_instruction:
                continue
            for result in reversed(message.results):
                results.setdefault(result.call_id, []).append((position, Source(message, None, result, None)))
            for call in reversed(message.calls):
                if results.get(call.id):
                    at, source = results[call.id].pop(0)
                    is_whole = at not in shown and position not in shown
                    left = shown.get(position, call.arguments) + shown.get(at, _all_text(source.message))
                    yield source._replace(call=call, shown=None if is_whole else left)
            if message.text:
                yield Source(message, None, None, shown.get(position))


def _is_bound(bounds: Sequence[int], position: int) -> bool:
    return bounds[bisect.bisect_left(bounds, position)] == position


def _shown(tracked: TrackedMessage) -> str:
    return "" if tracked.status == "dropped" else _all_text(tracked.message)


def _all_text(message: Message) -> str:
    return "\n".join(
        [message.text, *(c.arguments for c in message.calls), *(r.text for r in message.results)]
    )
