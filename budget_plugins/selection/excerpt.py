"""Filling the budget with the units that are worth most: the `excerpt` strategy."""

import heapq
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from budget_plugins.selection.bonds import with_heads
from budget_plugins.selection.draft import Draft, Layout, Pick, Standings, longest, shared
from budget_plugins.selection.in_order import take_head
from budget_plugins.selection.progress import Progress
from budget_plugins.selection.rating import ModelScores, Rating
from budget_plugins.selection.turns import Turns

RUN_BONUS = 0.5  # on the scale of the features' weights: what it is worth not to open a gap
_ALWAYS_SMALL_TABLE, _LARGEST_SMALL_TABLE = 120, 200  # tokens; between the two, half the limit decides
_MISSES = 8  # units in a row that do not fit, before the budget counts as full
_ROUNDS = 3


class Excerpt:
    """One filling of one limit. An index is a unit's number among those of all groups."""

    def __init__(self, rating: Rating, by_model: ModelScores | None, limit: int, layout: Layout) -> None:
        self._rating, self._limit, self._layout = rating, limit, replace(layout, closes_headings=True)
        self._worths, evidence = rating.worths(by_model), rating.evidence
        self._turns = Turns(evidence, self._worths, RUN_BONUS)
        self._says_something: list[bool] = evidence.says_something.tolist()
        self._groups = [
            Progress(group, units, first, self._layout)
            for group, units, first in zip(rating.groups, rating.units, evidence.firsts, strict=False)
            if units
        ]
        self._group_of = [group for group in self._groups for _ in group.units]
        # With only the retriever's order to go by, keep to it.
        self._most_misses = _MISSES if by_model or rating.by_words.any() else 1
        self._has_model, self._has_parts = by_model is not None, "part" in evidence.kinds
        self._said: set[Hashable] = set()
        self._repeated: set[int] = set()

    def fill(self, base: Draft) -> Draft:
        """Pick by estimated cost, recount, and go round again if the estimate left room."""
        result, limit, lowest = base, self._limit, math.inf
        for _ in range(_ROUNDS):
            steps, worths, unspent = self._choose(result)
            if not steps:
                break
            result, count = longest(result, steps, len(steps), limit, self._layout, slack=limit // 100)
            lowest = min([lowest, *worths[:count]])
            if limit - result.tokens <= unspent + max(8, limit // 50):
                break
        if not result.picks:
            result, lowest = self._best_alone(base)
        standings = dict(self._rating.standings(self._worths, self._repeated))
        return result._replace(standings=Standings(standings, lowest))

    def _choose(self, base: Draft) -> tuple[list[list[Pick]], list[float], int]:
        """The steps that seem to fit, the worth of each, and the room that they seem to leave."""
        room, steps, worths = self._limit - base.tokens, list[list[Pick]](), list[float]()
        table_tokens = min(max(self._limit // 2, _ALWAYS_SMALL_TABLE), _LARGEST_SMALL_TABLE)
        self._start_from(base)
        turns, recurring = self._turns, self._rating.repeats.recurring
        queue, misses, lowest_priority = list(turns.at_the_start), 0, -math.inf  # a sorted list is a heap
        while queue and misses < self._most_misses:
            index = turns.units[turn := heapq.heappop(queue)]
            group, priority = self._group_of[index], turns.priorities[index]
            if priority < lowest_priority:
                break
            if (place := index - group.first) in group.kept:
                continue
            if index in recurring and self._is_repeat(index, follows_kept=place - 1 in group.kept):
                continue
            is_best = not (steps or base.picks or misses)
            if self._has_parts and not is_best and self._is_stray_part(group, place):
                continue
            for bundle in group.bundles(place, table_tokens, is_best=is_best):
                if (cost := group.cost(bundle)) <= room:
                    break
            else:
                if is_best and group.cost([place]) <= room:
                    break  # it fits only without what belongs to it, so nothing may stand beside it
                misses, lowest_priority = misses + 1, priority  # a higher priority wins outright
                continue
            room, misses = room - cost, 0
            self._keep(group, bundle)
            steps.append(group.picks(bundle))
            worths.append(turns.worths[turn])
            for neighbour in self._neighbours(group, bundle):
                heapq.heappush(queue, turns.with_bonus[neighbour])
        return steps, worths, room

    def _is_stray_part(self, group: Progress, place: int) -> bool:
        """A piece of a long sentence is no filling: it must match, or go on from kept text."""
        is_piece = "part" in self._rating.evidence.kinds[group.first + place : group.first + place + 2]
        if not is_piece or place - 1 in group.kept or not self._rating.by_words.any():
            return False
        return not (self._has_model or self._rating.evidence.asked.own[group.first + place])

    def _neighbours(self, group: Progress, bundle: Sequence[int]) -> list[int]:
        """The units that would lengthen a run. What is only brought along, such as a heading, starts none."""
        first, kept, says_something, found = group.first, group.kept, self._says_something, []
        for place in bundle:
            for other in (place - 1, place + 1) if says_something[first + place] else ():
                if other not in kept and 0 <= other < len(group.units) and says_something[first + other]:
                    found.append(first + other)
        return found

    def _start_from(self, base: Draft) -> None:
        self._said.clear()
        for group in self._groups:
            group.kept.clear()
            if ranges := base.ranges.get(group.group):
                own = (unit[:2] for unit in group.units)
                self._keep(
                    group, [place for place, unit in enumerate(own) if shared([unit], ranges) == [unit]]
                )

    def _keep(self, group: Progress, places: Sequence[int]) -> None:
        group.kept.update(places)
        repeats = self._rating.repeats
        for place in places:
            if group.first + place in repeats.recurring:
                self._said.update(repeats.sayings(group.first + place))

    def _is_repeat(self, index: int, *, follows_kept: bool) -> bool:
        if self._said.isdisjoint(self._rating.repeats.sayings(index, follows_kept=follows_kept)):
            return False
        self._repeated.add(index)
        return True

    def _best_alone(self, base: Draft) -> tuple[Draft, float]:
        """Where nothing seemed to fit: the best unit with nothing else, or at least its start."""
        index = self._turns.units[next(iter(self._turns.at_the_start), 0)]
        group, worth = self._group_of[index], float(self._worths[index])
        place = index - group.first
        for places in (with_heads(group.units, [place]), [place]):
            result, count = longest(base, [group.picks(places)], 1, self._limit, self._layout)
            if count:
                return result, worth
        return take_head(base, group.picks([place])[0], self._limit, self._layout), worth
