"""The ledger: turns of our own that say which turns are missing, and keep the values that left with them.

Each page stands after the last turn that it covers, so a change to it rarely costs the provider's cache
anything more. An agent loses a step with nearly every request, so the newest losses get a small page of their
own, and the large page holds for several requests.
"""

import bisect
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from budget_plugins.chat.messages import Codec, ToolCall, ToolResult
from budget_plugins.core.fitting import most_that_fit
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing.conversation import Conversation
from budget_plugins.packing.ledger.ranking import STRONG_WORTH, Note, ranked_notes
from budget_plugins.packing.ledger.reading import Reading, Updates, read_call, read_speech
from budget_plugins.packing.ledger.writing import written
from budget_plugins.packing.sections.base import Aside, FittedSection
from budget_plugins.packing.summary_cache import SummaryCache
from budget_plugins.packing.tracking import OURS, TrackedMessage, cost
from budget_plugins.packing.wording import LEDGER, aside, left_out

_PAGE_MESSAGES = 12  # the large page ends at a multiple of this
_LARGE_PAGE_SHARE = 0.8
_WEAK_SHARE = 0.5  # values that are unlikely to be needed are added only while a page is emptier than this
_MESSAGES_READ = 400  # further back, only what the user said is read
_TOKENS_OF_A_NOTE = 8
_LEAST_PAGE = 48  # tokens


class Losses(NamedTuple):
    """What the other sections could not send.

    Attributes:
        evicted: The positions of the turns that left for want of room.
        cut: The positions of the other messages that lost text, in order.
        returned: The positions in evicted turns that are sent all the same.
        notices: What the model is not told elsewhere.
    """

    evicted: range
    cut: tuple[int, ...]
    returned: frozenset[int]
    notices: tuple[str, ...]

    @property
    def end(self) -> int:
        return max(self.evicted.stop, self.cut[-1] + 1 if self.cut else 0)

    def before(self, end: int) -> "Losses":
        evicted = range(self.evicted.start, min(self.evicted.stop, end))
        return Losses(evicted, tuple(at for at in self.cut if at < end), self.returned, ())


class _Page(NamedTuple):
    text: str = ""
    tokens: int = 0
    notes: Sequence[Note] = ()


_pages = SummaryCache[_Page](
    capacity=128
)  # by all that a page is made from; most requests need the last one's


class Ledger:
    """It depends on what the other sections lose, so it is fitted to their `Losses`."""

    def __init__(self, conversation: Conversation, oldest: int, tokenizer: Tokenizer, codec: Codec) -> None:
        self._conversation, self._oldest = conversation, oldest
        self._tokenizer, self._codec = tokenizer, codec
        self._fitted: dict[tuple[Losses, range, int, str], _Page] = {}

    def losses(self, history: FittedSection, results: FittedSection) -> Losses | None:
        conversation = self._conversation
        latest = conversation.steps[-1][0].position if conversation.steps else len(conversation.outline.items)
        messages = [m for m in (*history.messages, *results.messages) if OURS < m.position < latest]
        cut = tuple(m.position for m in messages if m.cause == "no_room")
        evicted = range(conversation.start_of(self._oldest), conversation.start_of(history.evicted))
        if not (cut or evicted):
            return None
        returned = frozenset(m.position for m in messages if m.position in evicted)
        missing = history.evicted - self._oldest - len(set(map(conversation.turn_of, returned)))
        notices = [left_out(missing, "earlier turn")] if missing and not history.is_folded else []
        if results.unmarked:
            notices.append(left_out(results.unmarked, "earlier step", "of the reply to the next request"))
        return Losses(evicted, cut, returned, tuple(notices))

    def fit(self, losses: Losses, tokens: int, cap: int) -> FittedSection:
        """The notices may take all of `tokens`; with notes it stays within `cap` too."""
        notices = self._written(losses, ())
        if notices.tokens > tokens:
            return FittedSection(notes=("there was no room to tell the model of the missing turns",))
        room, start, end = min(tokens, cap), losses.evicted.start, self._step_end(losses.end)
        split = self._step_end(end - end % _PAGE_MESSAGES)
        older = losses.before(split)
        large_cap = int(cap * _LARGE_PAGE_SHARE)
        large = self._page(older, range(start, split), min(large_cap, room - notices.tokens), large_cap, "")
        newest = range(max(start, split), end)
        small = self._page(losses, newest, room - large.tokens, cap - large.tokens, large.text)
        asides = [
            self._aside(page, covered) for page, covered in ((large, older), (small, losses)) if page.text
        ]
        return FittedSection(large.tokens + small.tokens, asides=asides)

    def _aside(self, page: _Page, covered: Losses) -> Aside:
        conversation = self._conversation
        next_turn = min(conversation.turn_of(covered.end - 1) + 1, conversation.turn_count)
        return Aside(conversation.start_of(next_turn), aside(page.text, self._codec))

    def _step_end(self, position: int) -> int:
        """A page never parts a result from its call."""
        outline = self._conversation.outline
        while position < len(outline.items) and outline.message(position).results:
            position += 1
        return position

    def _written(self, losses: Losses, notes: Sequence[Note]) -> _Page:
        text = "\n".join([*losses.notices, LEDGER, written(notes)] if notes else losses.notices)
        messages = [TrackedMessage(OURS, message) for message in aside(text, self._codec)]
        return _Page(text, cost(self._tokenizer, messages), notes) if text else _Page()

    def _best(self, losses: Losses, notes: Sequence[Note], tokens: int) -> _Page:
        page, _ = most_that_fit(
            lambda count: self._written(losses, notes[:count]),
            lambda page: page.tokens,
            count=len(notes),
            limit=tokens,
            empty=self._written(losses, ()),
            guess=tokens // _TOKENS_OF_A_NOTE,
            slack=tokens // 50,
        )
        return page

    def _page(self, losses: Losses, positions: range, tokens: int, cap: int, noted: str) -> _Page:
        """`noted` is the page before it. It depends on `tokens` only if it needs more than those."""
        if tokens < _LEAST_PAGE or not positions:
            return self._written(losses, ())
        if (page := self._fitted.get((losses, positions, cap, noted))) is None:
            page = self._without_outdated(
                losses, self._full_page(losses, positions, cap, noted), positions.stop
            )
            self._fitted[losses, positions, cap, noted] = page
        return page if page.tokens <= tokens else self._best(losses, page.notes, tokens)

    def _full_page(self, losses: Losses, positions: range, cap: int, noted: str) -> _Page:
        bounds, near = self._conversation.outline.bounds, positions[-_MESSAGES_READ:]
        far = bounds[bisect.bisect_left(bounds, positions.start) : bisect.bisect_left(bounds, near.start)]
        covered = [*far, *near]

        def make() -> _Page:
            lost = {at for at in covered if at in losses.evicted} - losses.returned | set(losses.cut)
            notes = ranked_notes(self._readings(covered, lost), cap, noted)
            page = self._best(losses, [note for note in notes if note.worth >= STRONG_WORTH], cap)
            if page.tokens < (for_any := int(cap * _WEAK_SHARE)):
                return max(page, self._best(losses, notes, for_any), key=lambda each: len(each.notes))
            return page

        return _pages.of(noted, (self._conversation.fingerprint(covered), losses, cap, self._tokenizer), make)

    def _without_outdated(self, losses: Losses, page: _Page, later_start: int) -> _Page:
        """Nothing else after a page has a say in it, or the provider's cache would never hold."""
        if not page.notes:
            return page
        updates, later = Updates(), range(later_start, len(self._conversation.outline.items))
        has_calls, has_speech = (
            any(bool(n.reading.call) == kind for n in page.notes) for kind in (True, False)
        )
        records = frozenset[tuple[str, str]]().union(
            *{id(n.reading): n.reading.records for n in page.notes}.values()
        )
        for reading, _ in self._readings(later, (), calls=has_calls, speech=has_speech):
            if reading.call is None or not reading.records.isdisjoint(records):
                updates.add(reading, is_noted=False)
        notes = [note for note in page.notes if updates.holds(note.reading, note.item)]
        return page if len(notes) == len(page.notes) else self._best(losses, notes, page.tokens)

    def _readings(
        self, positions: Sequence[int], lost: Container[int], *, calls: bool = True, speech: bool = True
    ) -> Iterator[tuple[Reading, bool]]:
        """Newest first, each with whether it lost text."""
        results: dict[str | None, list[tuple[int, str]]] = {}
        for position in reversed(positions):
            message = self._conversation.current(position)
            if message is None or message.is_instruction:
                continue
            for part in reversed(message.parts) if calls else ():
                if isinstance(part, ToolResult):
                    results.setdefault(part.call_id, []).append((position, part.text))
                elif isinstance(part, ToolCall) and results.get(part.id):
                    at, text = results[part.id].pop(0)
                    yield read_call(part, text), at in lost or position in lost
            if speech and message.text:
                yield read_speech(message), position in lost
