"""Sharing tokens out. Pure arithmetic: nothing here looks at text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from budget_plugins.core.budget import share_of
from budget_plugins.core.checks import check_choice, check_int, check_number
from budget_plugins.core.errors import InvalidInputError


@dataclass(frozen=True, kw_only=True)
class Section:
    """A section's claim on the free budget: what is left after system, query and tools.

    Args:
        priority: After the floors, the highest is served first.
        floor: Set aside for it, as far as it has content: tokens, or a share as a float.
        cap: The most that it may take: tokens, or a share as a float.

    What is left as None keeps the section's default.
    """

    priority: float | None = None
    floor: int | float | None = None
    cap: int | float | None = None

    def __post_init__(self) -> None:
        if self.priority is not None:
            check_number("priority", self.priority)
        for name, amount in (("floor", self.floor), ("cap", self.cap)):
            if isinstance(amount, float):
                check_number(f"{name}, as a share,", amount, least=0, most=1)
            elif amount is not None:
                check_int(name, amount)
        if type(self.floor) is type(self.cap) and self.cap is not None and (self.floor or 0) > self.cap:
            raise InvalidInputError(f"floor is {self.floor}, above the cap of {self.cap}; lower it.")


_DEFAULTS = {
    "results": Section(priority=3),
    "passages": Section(priority=2),
    "memory": Section(priority=1, floor=0.15),
    "history": Section(priority=0, floor=1 / 3),
}


class Demand(NamedTuple):
    """In tokens. `least` is what cannot be dropped, and outranks every floor and cap."""

    least: int = 0
    wanted: int = 0


class Claim(NamedTuple):
    """A section's settings in tokens, and its demand."""

    priority: float
    floor: int
    cap: int
    least: int = 0
    wanted: int = 0


def check_sections(sections: object) -> None:
    if not isinstance(sections, Mapping) or not all(
        isinstance(value, Section) for value in sections.values()
    ):
        raise InvalidInputError(
            "sections must map names to Section objects, as in {'history': Section(cap=500)}."
        )
    for name in sections:
        check_choice("A section's name (system, query and tools are always whole)", name, _DEFAULTS)


def claims_for(sections: Mapping[str, Section], demands: Mapping[str, Demand], free: int) -> dict[str, Claim]:
    def tokens(amount: int | float) -> int:
        return math.floor(share_of(free, amount)) if isinstance(amount, float) else amount

    claims = {}
    for name, default in _DEFAULTS.items():
        own = sections.get(name, default)
        priority = default.priority if own.priority is None else own.priority
        floor = default.floor if own.floor is None else own.floor
        cap = free if own.cap is None else tokens(own.cap)
        claims[name] = Claim(priority or 0, tokens(floor or 0), cap, *demands[name])
    return claims


def allocate(free: int, claims: Mapping[str, Claim]) -> dict[str, int]:
    """Floors first, then the rest by priority. Sections of equal priority share evenly."""
    grants = {name: claim.least for name, claim in claims.items()}
    for up_to_floor in (True, False):
        for priority in sorted({claim.priority for claim in claims.values()}, reverse=True):
            peers = {name: claim for name, claim in claims.items() if claim.priority == priority}
            wants = [
                max(0, min(c.wanted, c.cap, c.floor if up_to_floor else free) - grants[name])
                for name, c in peers.items()
            ]
            for name, share in zip(peers, fair_shares(free - sum(grants.values()), wants), strict=True):
                grants[name] += share
    return grants


def fair_shares(total: int, demands: Sequence[int]) -> list[int]:
    """Equal shares, with what the modest leave going to the rest."""
    shares, total = [0] * len(demands), max(total, 0)
    for served, index in enumerate(sorted(range(len(demands)), key=demands.__getitem__)):
        shares[index] = min(demands[index], total // (len(demands) - served))
        total -= shares[index]
    return shares
