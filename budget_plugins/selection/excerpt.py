"""Filling the budget with the units that are worth most: the `excerpt` strategy."""

import heapq
from collections.abc import Sequence
from typing import Any

from budget_plugins.core.calls import Steps
from budget_plugins.selection.draft import Draft, Layout, Pick, adjoins, draft, longest, shared
from budget_plugins.selection.in_order import take_head
from budget_plugins.selection.merging import GAP, Group
from budget_plugins.selection.scorers import score
from budget_plugins.selection.units import units_of

RUN_BONUS = 0.3  # on the scale of `Weights`: what it is worth not to open a gap
_LONGEST_CHAIN = 3  # of sentences that each lean on the one before
_SHORTEST_REPEAT = 40  # characters; shorter sentences recur without being duplicates
_MISSES = 12  # units in a row that do not fit, before the budget counts as full
_ROUNDS = 3


class Excerpter:
    """Rates the units once; `fill` can then be tried at several limits."""

    def __init__(self, groups: Sequence[Group], limit: int) -> None:
        self._groups = groups
        self._units = [units_of(group.passage, most_bytes=max(2 * limit, 16)) for group in groups]
        self._flat = [(group, unit) for group, own in zip(groups, self._units, strict=True) for unit in own]
        self._worth: list[float] = []
        self._priority: list[float] = []

    def rate(self, query: str, scorer: Any) -> Steps[None]:
        from budget_plugins.selection import worth  # loads numpy

        if not self._flat:
            return
        scores = None
        if scorer is not None and query:
            scores = yield from score(scorer, query, [self._text(index) for index in range(len(self._flat))])
        evidence = worth.gather(self._groups, self._units, query, scores)
        priorities = {m.candidate.rank: m.candidate.priority for g in self._groups for m in g.members}
        self._worth = worth.worth(evidence).tolist()
        self._priority = [priorities[rank] for rank in evidence.rank.tolist()]

    def fill(self, base: Draft, limit: int, layout: Layout) -> Draft:
        """Pick by estimated cost, recount, and go round again if the estimate left room."""
        result = base
        for _ in range(_ROUNDS):
            steps = self._choose(result, limit - result.tokens, layout)
            attempt = (
                draft([*result.picks, *(pick for step in steps for pick in step)], layout)
                if steps
                else result
            )
            if attempt.tokens > limit:
                attempt, _ = longest(result, steps[:-1], len(steps) - 1, limit, layout)
            if attempt is result or limit - attempt.tokens <= max(8, limit // 50):
                result = attempt
                break
            result = attempt
        if result is base and (waiting := self._queue(self._held(base))):
            group, unit = self._flat[waiting[0][-1]]
            pick = Pick(group, unit.start, unit.end)
            result, count = longest(base, [[pick]], 1, limit, layout)
            return result if count or base.picks else take_head(base, pick, limit, layout)
        return result

    def _choose(self, base: Draft, room: int, layout: Layout) -> list[list[Pick]]:
        taken, opened = self._held(base), set(base.ranges)
        seen = {self._text(index) for index in taken}
        queue, steps, misses, gap = self._queue(taken), [], 0, layout.cost(f" {GAP}")
        while queue and misses < _MISSES:
            index = heapq.heappop(queue)[-1]
            group, unit = self._flat[index]
            if index in taken or (
                unit.is_prose and unit.end - unit.start >= _SHORTEST_REPEAT and self._text(index) in seen
            ):
                continue
            bundle = self._with_needs(index, taken)
            cost = 0 if group in opened else layout.overhead(group) - gap
            for member in bundle:
                before, after = (self._touches(member, other, taken) for other in (member - 1, member + 1))
                start = self._flat[member - 1][1].end if before else max(0, self._flat[member][1].start - 1)
                cost += layout.cost(group.passage.text[start : self._flat[member][1].end]) + gap * (
                    1 - before - after
                )
                taken.add(member)
            if cost > room:
                taken.difference_update(bundle)
                misses += 1
                continue
            room, misses = room - cost, 0
            opened.add(group)
            seen.update(map(self._text, bundle))
            steps.append([Pick(group, *self._flat[member][1][:2]) for member in bundle])
            for other in (bundle[0] - 1, index + 1):
                if 0 <= other < len(self._flat) and self._flat[other][0] is group and other not in taken:
                    heapq.heappush(queue, (-self._priority[other], -self._worth[other] - RUN_BONUS, other))
        return steps

    def _held(self, base: Draft) -> set[int]:
        return {
            index
            for index, (group, unit) in enumerate(self._flat if base.picks else ())
            if group in base.ranges and shared([unit[:2]], base.ranges[group]) == [unit[:2]]
        }

    def _queue(self, taken: set[int]) -> list[tuple[float, float, int]]:
        rated = enumerate(zip(self._priority, self._worth, strict=True))
        queue = [(-priority, -worth, index) for index, (priority, worth) in rated if index not in taken]
        heapq.heapify(queue)
        return queue

    def _with_needs(self, index: int, taken: set[int]) -> list[int]:
        bundle = [index]
        while len(bundle) <= _LONGEST_CHAIN and (back := self._flat[bundle[0]][1].needs):
            if bundle[0] - back in taken:
                break
            bundle.insert(0, bundle[0] - back)
        return bundle

    def _touches(self, index: int, other: int, taken: set[int]) -> bool:
        if other not in taken:
            return False
        (group, first), (other_group, second) = self._flat[min(index, other)], self._flat[max(index, other)]
        return group is other_group and adjoins(group.passage.text, first.end, second.start)

    def _text(self, index: int) -> str:
        group, unit = self._flat[index]
        return group.passage.text[unit.start : unit.end]
