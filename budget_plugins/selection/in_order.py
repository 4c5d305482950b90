"""Filling the budget in rank order: the `whole` and `truncate` strategies."""

from collections.abc import Sequence

from budget_plugins.selection.draft import Draft, Layout, Pick, longest, shared
from budget_plugins.selection.merging import Group, Member
from budget_plugins.selection.units import units_of
from budget_plugins.structure.boundaries import in_order, last_grapheme_end, skip_space, trim_end, word_ends

_MOST_CHARACTERS_A_TOKEN = 128


def picks_of(group: Group, member: Member) -> list[Pick]:
    return [Pick(group, start, end) for start, end in member.ranges]


def competing(groups: Sequence[Group]) -> list[tuple[Group, Member]]:
    pairs = [(group, member) for group in groups for member in group.members if not member.candidate.pinned]
    return sorted(pairs, key=lambda pair: pair[1].candidate.rank)


def take_whole(base: Draft, groups: Sequence[Group], limit: int, layout: Layout) -> tuple[Draft, int]:
    """Take candidates until the next does not fit, and say how many those are."""
    pairs, room, guess = competing(groups), limit - base.tokens, 0
    for group, member in pairs:
        room -= layout.cost(member.candidate.passage.text) + layout.overhead(group)
        if room < 0:
            break
        guess += 1
    return longest(base, [picks_of(*pair) for pair in pairs], guess, limit, layout)


def truncate(base: Draft, groups: Sequence[Group], limit: int, layout: Layout) -> Draft:
    """Also take as many sentences of the next candidate as fit."""
    result, taken = take_whole(base, groups, limit, layout)
    for group, member in competing(groups)[taken : taken + 1]:
        sentences = shared(member.ranges, [unit[:2] for unit in units_of(group.passage, None)])
        steps = [[Pick(group, start, end)] for start, end in sentences]
        result, count = longest(result, steps, 1, limit, layout)
        if steps and not count and not taken:
            return take_head(result, steps[0][0], limit, layout)
    return result


def take_head(base: Draft, pick: Pick, limit: int, layout: Layout) -> Draft:
    """The start of a unit that cannot fit whole, which is better than an empty result."""
    group, start, end = pick
    text, end = group.passage.text, min(end, start + limit * _MOST_CHARACTERS_A_TOKEN)
    if group.passage.rewritten:
        return base
    for cuts in (in_order(word_ends, text, start, end), range(start + 1, end)):
        steps = [[Pick(group, start, cut)] for cut in cuts]
        if count := longest(base, steps, 1, limit, layout)[1]:
            cut = trim_end(text, start, last_grapheme_end(text, start, cuts[count - 1]))
            if cut > skip_space(text, start, end):
                return longest(base, [[Pick(group, start, cut)]], 1, limit, layout)[0]
    return base
