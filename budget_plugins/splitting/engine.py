"""The one engine: fill a chunk, step back to the best boundary, check the count, move on."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from budget_plugins.core.errors import BudgetExceededError
from budget_plugins.splitting.boundaries import (
    Finder,
    in_order,
    last_grapheme_end,
    line_ends,
    sentence_ends,
    skip_space,
    trim_end,
    word_ends,
)
from budget_plugins.splitting.outline import Outline, Unit
from budget_plugins.splitting.rulers import Ruler
from budget_plugins.splitting.views import Framing

_BLOCK_FILL = 0.7  # a chunk ends at a paragraph only if that leaves it this full,
_LEAST_FILL = 0.5  # and at a weaker boundary only if that leaves it this full
_SMALL = 0.25  # below this share of a chunk, a last piece is a scrap and a section joins its neighbour
_EDGE_TOKENS = 4  # how far a ruler's estimate may be from the count, through the slice's two edges
_DEEPEST_INDENT = 64


class Cut(NamedTuple):
    start: int
    end: int
    unit: Unit
    framing: Framing


class Cutter:
    """Cuts one text. There is a ruler for each view; the first measures the overlap."""

    def __init__(
        self,
        outline: Outline,
        rulers: Sequence[Ruler],
        overlap: int,
        frame: Callable[[Unit, str], Framing],
    ) -> None:
        self._text = rulers[0].text
        self._outline = outline
        self._rulers = rulers
        self._overlap = overlap
        self._frame = frame

    def units(self) -> Iterator[Unit]:
        """The outline's units, with small ones joined to a neighbour where both fit in one chunk."""
        held: Unit | None = None
        for unit in self._outline.units:
            unit = unit._replace(end=trim_end(self._text, unit.start, unit.end))
            if held and self._outline.merges_small_units and self._joins(held, unit):
                held = held._replace(end=unit.end)
                continue
            if held:
                yield held
            held = unit
        if held:
            yield held

    def cut(self, unit: Unit, low: int, high: int) -> Iterator[Cut]:
        """The chunks of `text[low:high]`, which lies in `unit`."""
        start = fresh = self._first_character(low, high)  # text from `fresh` on is in no chunk yet
        while fresh < high:
            framing = self._frame(unit, self._outline.lead(unit, start))
            end = self._end(unit, start, fresh, high, framing)
            if end is not None:
                yield Cut(start, end, unit, framing)
                fresh = self._first_character(end, high)
                start = self._overlap_start(start, end, framing) or fresh
            elif start < fresh:  # the overlap gives way to new text,
                start = fresh
            elif self._text[start].isspace():  # and indentation to words
                start = fresh = skip_space(self._text, start, high)
            else:
                raise self._cannot_fit(start, framing)

    def _joins(self, held: Unit, unit: Unit) -> bool:
        framing = self._frame(held, "")
        share = int(framing.frames[0].room * _SMALL)
        either_is_small = any(self._rulers[0].ahead(u.start, share) >= u.end for u in (held, unit))
        return either_is_small and self._fits(self._first_character(held.start, unit.end), unit.end, framing)

    def _end(self, unit: Unit, start: int, fresh: int, high: int, framing: Framing) -> int | None:
        reach = self._reach(start, framing)
        is_near_end = self._reach(reach, framing) >= high
        if is_near_end and self._fits(start, high, framing):
            return high
        reach = min(reach, high - 1)
        floor = skip_space(self._text, fresh, high)
        if floor < unit.body < reach:
            floor = unit.body
        if is_near_end:  # leave the last chunk more than a scrap
            balanced = self._rulers[0].behind(high, int(framing.frames[0].room * _SMALL))
            reach = balanced if floor < balanced < reach else reach
        while reach > floor:
            end = self._boundary(start, fresh, floor, reach, high, framing)
            if end is None:
                return None
            excess, ruler = self._excess(start, end, framing)
            if excess <= 0:
                return end
            reach = min(end - 1, max(floor + 1, ruler.behind(end, excess)))
        if start < fresh:
            return None
        if floor == unit.body > skip_space(self._text, fresh, high):  # the heading alone fills the chunk
            return self._end(unit._replace(body=0), start, fresh, high, framing)
        return floor + 1 if self._excess(start, floor + 1, framing)[0] <= 0 else None

    def _boundary(
        self, start: int, fresh: int, floor: int, reach: int, high: int, framing: Framing
    ) -> int | None:
        """The best place in `(floor, reach]` to end a chunk; None if it should drop its overlap first."""
        text, outline = self._text, self._outline
        if outline.whole and (before_block := self._outside_blocks(reach, framing)) != reach:
            if before_block > floor:
                return before_block
            if start < fresh:
                return None

        def last(finder: Finder, fill: float, after: int = floor) -> int:
            low = max(after, start + int((reach - start) * fill))
            for position in finder(text, low, reach):
                end = trim_end(text, floor, position)
                if end > floor and not (outline.whole and floor < self._outside_blocks(end, framing) < end):
                    return end
            return 0

        if end := last(outline.block_ends, _BLOCK_FILL) or last(self._sentence_ends, _BLOCK_FILL):
            return end
        end = last(self._sentence_ends, 0)
        end = last(outline.block_ends, 0, max(floor, end)) or end
        # A short chunk is worth it if that saves the next sentence from being cut.
        if end and (
            end - start >= (reach - start) * _LEAST_FILL or self._next_sentence_fits(end, high, framing)
        ):
            return end
        if end := last(line_ends, 0 if outline.line_based.around(reach) else _LEAST_FILL):
            return end
        if end := last(word_ends, _LEAST_FILL):
            return end
        if (end := last(word_ends, 0)) and self._next_piece_fits(word_ends, end, high, framing):
            return end
        end = last_grapheme_end(text, floor, reach)
        if end == floor and start < fresh:
            return None
        return trim_end(text, floor, end if end > floor else reach)

    def _outside_blocks(self, position: int, framing: Framing) -> int:
        """Step back from inside a block that a chunk could hold whole."""
        for start, end in self._outline.whole.around(position):
            if self._fits(self._first_character(start, end), end, framing):
                return trim_end(self._text, 0, start)
        return position

    def _sentence_ends(self, text: str, low: int, high: int) -> Iterator[int]:
        ends, code = sentence_ends(text, low, high), self._outline.line_based
        return (end for end in ends if not code.around(end)) if code else ends

    def _next_sentence_fits(self, end: int, high: int, framing: Framing) -> bool:
        finders = (self._sentence_ends, self._outline.block_ends)
        return any(self._next_piece_fits(finder, end, high, framing) for finder in finders)

    def _next_piece_fits(self, finder: Finder, end: int, high: int, framing: Framing) -> bool:
        start = skip_space(self._text, end, high)
        reach = self._reach(start, framing)
        return reach >= high or any(finder(self._text, start, reach))

    def _overlap_start(self, start: int, end: int, framing: Framing) -> int | None:
        if not self._overlap:
            return None
        text, ruler = self._text, self._rulers[0]
        room = framing.frames[0].room
        # Metadata that takes room must not leave a chunk with little but its overlap.
        tokens = self._overlap * room // framing.frames[0].size if 2 * self._overlap > room else self._overlap
        low = max(start + 1, ruler.behind(end, tokens))
        for _, block_end in self._outline.whole.around(low):
            if block_end <= end:  # the tail of a finished block would only mislead
                low = block_end
                break
        for position in self._overlap_candidates(low, end):
            first = self._first_character(position, end)
            if start < first < end and ruler.count(first, end) - ruler.count(end, end) <= tokens:
                return first if text[first:end].strip() else None
        return None

    def _overlap_candidates(self, low: int, end: int) -> Iterator[int]:
        text = self._text
        if self._outline.line_based.around(low) or self._outline.line_based.around(end):
            yield from in_order(line_ends, text, low - 1, end - 1)
            return
        middle = (low + end) // 2
        yield from sorted(
            [*self._outline.block_ends(text, low - 1, middle), *sentence_ends(text, low - 1, middle)]
        )
        yield from in_order(word_ends, text, low - 1, end - 1)
        if not text[low:end].isascii():  # scripts without spaces
            for position in range(low, end):
                if last_grapheme_end(text, max(0, position - 32), position) == position:
                    yield position

    def _first_character(self, position: int, high: int) -> int:
        first = skip_space(self._text, position, high)
        if self._outline.keeps_indentation and first < high:
            line = self._text.rfind("\n", max(0, first - _DEEPEST_INDENT), first) + 1
            if (line or first < _DEEPEST_INDENT) and not self._text[line:first].strip():
                return line
        return first

    def _reach(self, start: int, framing: Framing, slack: int = 0) -> int:
        reach = self._rulers[0].ahead(start, framing.frames[0].room + slack)
        for view in range(1, len(self._rulers)):
            reach = min(reach, self._rulers[view].ahead(start, framing.frames[view].room + slack))
        return reach

    def _fits(self, start: int, end: int, framing: Framing) -> bool:
        return self._reach(start, framing, _EDGE_TOKENS) >= end and self._excess(start, end, framing)[0] <= 0

    def _excess(self, start: int, end: int, framing: Framing) -> tuple[int, Ruler]:
        """By how much the first view that the chunk overflows does so, and that view's ruler."""
        for ruler, frame in zip(self._rulers, framing.frames, strict=True):
            if (excess := ruler.count(start, end, frame.before, frame.after) - frame.size) > 0:
                return excess, ruler
        return 0, self._rulers[0]

    def _cannot_fit(self, start: int, framing: Framing) -> BudgetExceededError:
        excess, ruler = self._excess(start, start + 1, framing)
        size = framing.frames[self._rulers.index(ruler)].size
        figures = {f"the character {self._text[start]!r} at {start:,}, as rendered,": size + excess}
        return BudgetExceededError(size, figures, "Raise chunk_size.")
