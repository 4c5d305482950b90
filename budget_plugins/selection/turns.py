"""The order in which units are considered for an excerpt."""

import numpy as np

from budget_plugins.scoring.lexical import Scores
from budget_plugins.selection.evidence import Evidence


class Turns:
    """A unit has two turns: one by its worth, and an earlier one with the bonus for lengthening a run.

    Turns are numbered by priority, then worth, then place, so a queue of them holds plain integers.

    Attributes:
        units: The unit of each turn.
        worths: What it is worth in that turn.
        priorities: For each unit, a number that orders as its passage's priority does.
        with_bonus: The earlier turn of each unit.
        at_the_start: The other turns, in order, of the units that say something.
    """

    def __init__(self, evidence: Evidence, worths: Scores, bonus: float) -> None:
        given = [candidate.priority for candidate in evidence.search.candidates]
        levels = {priority: level for level, priority in enumerate(sorted(set(given)))}
        priorities = np.array([levels[priority] for priority in given])[evidence.candidate]
        count = len(worths)
        units, both = np.arange(2 * count) % count, np.concatenate([worths, worths + bonus])
        order = np.lexsort((units, -both, -priorities[units]))
        turns = np.empty_like(order)
        turns[order] = np.arange(2 * count)
        self.units: list[int] = units[order].tolist()
        self.worths: list[float] = both[order].tolist()
        self.priorities: list[int] = priorities.tolist()
        self.with_bonus: list[int] = turns[count:].tolist()
        self.at_the_start: list[int] = np.sort(turns[:count][evidence.says_something]).tolist()
