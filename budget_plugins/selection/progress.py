"""What an excerpt has kept of one group so far, and the ways and the cost of keeping more."""

from collections.abc import Iterator, Sequence

from budget_plugins.selection import bonds
from budget_plugins.selection.draft import Layout, Pick, adjoins
from budget_plugins.selection.merging import Group
from budget_plugins.selection.units import Unit

_MOST_CHARACTERS_A_TOKEN = 8  # in a table


class Progress:
    """A place is an index into `units`. `first` is the number of the first unit among those of all groups."""

    def __init__(self, group: Group, units: list[Unit], first: int, layout: Layout) -> None:
        self.group, self.units, self.first = group, units, first
        self.kept: set[int] = set()
        self._text, self._layout = group.passage.text, layout

    def bundles(self, place: int, table_tokens: int, *, is_best: bool) -> Iterator[list[int]]:
        """The ways to keep a unit, the fullest first. The best unit is worth having even with less."""
        text, units, kept = self._text, self.units, self.kept
        if units[place].kind == "row" and (table := self._whole_table(place, table_tokens)):
            yield bonds.with_heads(units, table, kept)
        yield bonds.bundle(text, units, place, kept)
        if is_best:
            yield bonds.bundle(text, units, place, kept, most_before=0, most_after=1)

    def cost(self, bundle: Sequence[int]) -> int:
        """About the tokens that a bundle adds, with the gap markers that it opens or closes."""
        text, units, kept, layout = self._text, self.units, self.kept, self._layout
        cost, previous = 0, None
        if not kept:
            is_start_marked = bundle[0] > 0 and layout.has_frame(self.group)
            cost = layout.overhead(self.group) - (0 if is_start_marked else layout.gap_tokens)
        for place in bundle:
            start, end = units[place].start, units[place].end
            follows = (place - 1 == previous or place - 1 in kept) and adjoins(
                text, units[place - 1].end, start
            )
            precedes = place + 1 in kept and adjoins(text, end, units[place + 1].start)
            start = units[place - 1].end if follows else max(0, start - 1)  # with the space before it
            cost += layout.cost(text[start:end]) + layout.gap_tokens * (1 - follows - precedes)
            previous = place
        return cost

    def picks(self, places: Sequence[int]) -> list[Pick]:
        return [Pick(self.group, self.units[place].start, self.units[place].end) for place in places]

    def _whole_table(self, row: int, most_tokens: int) -> range | None:
        """The table around a row, if it is small: totals and comparisons need all of it."""
        text, units = self._text, self.units

        def goes_on_after(place: int) -> bool:
            above, below = units[place], units[place + 1]
            is_near = abs(above.start - units[row].start) < _MOST_CHARACTERS_A_TOKEN * most_tokens
            are_rows = {above.kind, below.kind} <= {"row", "table_head"}
            return is_near and are_rows and text.count("\n", above.end, below.start) == 1

        first = last = row
        while first > 0 and goes_on_after(first - 1):
            first -= 1
        while last + 1 < len(units) and goes_on_after(last):
            last += 1
        is_small = self._layout.cost(text[units[first].start : units[last].end]) <= most_tokens
        return range(first, last + 1) if is_small else None
