"""Filling the budget with the units that are worth most: the `excerpt` strategy."""

import heapq
from collections.abc import Sequence
from typing import Any

from budget_plugins.core.calls import Steps
from budget_plugins.scoring.scorers import score
from budget_plugins.selection.draft import Draft, Layout, Pick, adjoins, longest, shared
from budget_plugins.selection.in_order import take_head
from budget_plugins.selection.merging import GAP, Group
from budget_plugins.selection.units import Room, units_of

RUN_BONUS = 0.5  # on the scale of `Weights`: what it is worth not to open a gap
_LONGEST_CHAIN = 3  # of sentences that a unit brings along, on each side
_SHORTEST_REPEAT = 40  # characters; shorter sentences recur without being duplicates
_MISSES = 8  # units in a row that do not fit, before the budget counts as full
_ROUNDS = 3


class Excerpter:
    """Rates the units once; `fill` can then be tried at several limits."""

    def __init__(self, groups: Sequence[Group], limit: int, layout: Layout) -> None:
        self._groups, self._limit = groups, limit
        self._overheads = {group: layout.overhead(group) for group in groups}
        self._by_group = [
            units_of(group.passage, Room(limit - overhead, layout.tokenizer)) if overhead < limit else []
            for group, overhead in self._overheads.items()
        ]
        self._units = [unit for own in self._by_group for unit in own]
        self._owners = [group for group, own in zip(groups, self._by_group, strict=True) for _ in own]
        self._keys: list[tuple[float, float, int]] = []  # the best unit's is the least
        self._misses = _MISSES

    def rate(self, query: str, scorer: Any) -> Steps[None]:
        from budget_plugins.selection import worth  # loads numpy

        if not self._units:
            return
        scores, indexes = None, range(len(self._units))
        if scorer is not None and query:
            scores = yield from score(scorer, query, [self._text(index) for index in indexes])
        evidence = worth.gather(self._groups, self._by_group, query, scores)
        keys = (-evidence.priority).tolist(), (-worth.worth(evidence, self._limit)).tolist()
        self._keys = list(zip(*keys, indexes, strict=True))
        if not evidence.own.any():  # only the retriever's order is left to go by, so keep to it
            self._misses = 1

    def fill(self, base: Draft, limit: int, layout: Layout) -> Draft:
        """Pick by estimated cost, recount, and go round again if the estimate left room."""
        result = base
        for _ in range(_ROUNDS):
            steps, unspent = self._choose(result, limit - result.tokens, layout)
            if not steps:
                break
            result, _ = longest(result, steps, len(steps), limit, layout, slack=limit // 100)
            if limit - result.tokens <= unspent + max(8, limit // 50):
                break
        return self._best_alone(base, limit, layout) if result is base else result

    def _choose(self, base: Draft, room: int, layout: Layout) -> tuple[list[list[Pick]], int]:
        """The steps that seem to fit, and the room that they seem to leave."""
        taken, opened = self._held(base), set(base.ranges)
        seen = set(map(self._wording, taken))
        queue, steps, gap = list(self._keys), list[list[Pick]](), layout.cost(f" {GAP}")
        heapq.heapify(queue)
        misses, lowest_priority = 0, float("inf")
        while queue and misses < self._misses and queue[0][0] <= lowest_priority:
            priority, _, index = heapq.heappop(queue)
            group, unit = self._owners[index], self._units[index]
            if index in taken or (self._wording(index) in seen and self._stands_alone(index)):
                continue
            bundle = self._with_needs(index, taken)
            cost = 0 if group in opened else self._overheads[group] - gap
            for member in bundle:
                cost += self._cost(member, taken, gap, layout)
                taken.add(member)
            if cost > room:
                taken.difference_update(bundle)
                if len(bundle) > 1 and unit.is_prose and not taken:
                    return [], room  # the best sentence is worth having even alone
                misses, lowest_priority = misses + 1, priority  # a higher priority wins outright
                continue
            room, misses = room - cost, 0
            opened.add(group)
            seen.update(map(self._wording, bundle))
            steps.append([self._pick(member) for member in bundle])
            for other in (bundle[0] - 1, bundle[-1] + 1):
                if 0 <= other < len(self._units) and self._owners[other] is group and other not in taken:
                    heapq.heappush(queue, (self._keys[other][0], self._keys[other][1] - RUN_BONUS, other))
        return steps, room

    def _cost(self, index: int, taken: set[int], gap: int, layout: Layout) -> int:
        """A unit's tokens, with the gap marker that it adds or saves."""
        before = index - 1 in taken and self._follows(index)
        after = index + 1 in taken and self._follows(index + 1)
        start = self._units[index - 1].end if before else max(0, self._units[index].start - 1)
        text = self._owners[index].passage.text[start : self._units[index].end]
        return layout.cost(text) + gap * (1 - before - after)

    def _best_alone(self, base: Draft, limit: int, layout: Layout) -> Draft:
        """Where nothing seemed to fit: the best unit without what it leans on, or at least its start."""
        held = self._held(base)
        best = min((key for key in self._keys if key[2] not in held), default=None)
        if best is None or base.picks:
            return base
        result, count = longest(base, [[self._pick(best[2])]], 1, limit, layout)
        return result if count else take_head(base, self._pick(best[2]), limit, layout)

    def _held(self, base: Draft) -> set[int]:
        return {
            index
            for index, group in enumerate(self._owners if base.picks else ())
            if group in base.ranges and shared([own := self._units[index][:2]], base.ranges[group]) == [own]
        }

    def _with_needs(self, index: int, taken: set[int]) -> list[int]:
        bundle = [index]
        while len(bundle) <= _LONGEST_CHAIN and (back := self._units[bundle[0]].needs):
            if bundle[0] - back in taken:
                break
            bundle.insert(0, bundle[0] - back)
        while bundle[-1] - index < _LONGEST_CHAIN and self._announces(bundle[-1]):
            following = bundle[-1] + 1
            if following == len(self._units) or following in taken or not self._follows(following):
                break
            bundle.append(following)
        return bundle

    def _stands_alone(self, index: int) -> bool:
        """Whether a unit means the same wherever it recurs. A row or a line of code does not."""
        text = self._text(index)
        is_row = "|" in text or "\t" in text
        return self._units[index].is_prose and len(text) >= _SHORTEST_REPEAT and not is_row

    def _announces(self, index: int) -> bool:
        """A heading, a question or a line that ends in a colon says little without what follows it."""
        text, unit = self._owners[index].passage.text, self._units[index]
        return unit.is_prose and (text[unit.start] == "#" or text[unit.end - 1] in "?？:：")

    def _follows(self, index: int) -> bool:
        """Whether a unit goes on from the one before it with nothing left out."""
        group = self._owners[index]
        end, start = self._units[index - 1].end, self._units[index].start
        return self._owners[index - 1] is group and adjoins(group.passage.text, end, start)

    def _pick(self, index: int) -> Pick:
        return Pick(self._owners[index], *self._units[index][:2])

    def _wording(self, index: int) -> tuple[str, str]:
        return self._owners[index].passage.header, self._text(index)

    def _text(self, index: int) -> str:
        return self._owners[index].passage.text[self._units[index].start : self._units[index].end]
