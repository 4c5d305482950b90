"""What became of every input. Reports hold figures, ids and sources, never the users' text."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Status = Literal["kept", "merged", "shortened", "rewritten", "dropped"]
Cause = Literal[
    "fits",  # it was sent whole
    "required",  # it is never dropped
    "no_room",  # the budget or a section's cap
    "setting",  # a setting such as k, cutoff or turns
    "repeat",  # other text says the same, or a later version of it
    "empty",  # it says nothing by itself
    "invalid",  # a provider would refuse it
]

_MISSES_SHOWN = 3
_REPEATS_IN_FORMAT_1 = ("duplicate", "a repeated instruction", "an outdated record")


def cause_in_format_1(status: str, reason: str) -> Cause:
    """The cause of an entry that was stored before entries had one."""
    if status in ("kept", "merged"):
        return "fits"
    if reason in _REPEATS_IN_FORMAT_1:
        return "repeat"
    return "empty" if reason == "empty" else "no_room"


class _EntryTuple(NamedTuple):
    section: str
    position: int
    status: Status
    reason: str
    id: str | None = None
    source: str | None = None
    ranges: tuple[tuple[int, int], ...] = ()


class Entry(_EntryTuple):
    """The fate of one input. It unpacks as its first seven fields; the others are attributes only.

    Attributes:
        section: The part of the prompt that the input was meant for.
        position: Its place in that section's list.
        status: `kept`, `merged`, `shortened`, `rewritten` or `dropped`.
        reason: Why, in words for people. The wording may change.
        id: The input's own id, if it has one.
        source: Its source, if it has one.
        ranges: The parts of its own text that were delivered.
        cause: Why, for programs: `fits`, `required`, `no_room`, `setting`, `repeat`, `empty` or `invalid`.
        rank: A passage's place among those that competed, from 1.
        page: Its page, by its label if it has one.
        score: What its best sentence was worth to an excerpt.
        lowest_kept: What the last sentence that the excerpt had room for was worth.
    """

    rank: int | None = None
    page: str | None = None
    score: float | None = None
    lowest_kept: float | None = None

    @property
    def cause(self) -> Cause:
        """Why, for programs. Its values are stable."""
        return vars(self).get("cause") or cause_in_format_1(self.status, self.reason)

    def because(self, cause: Cause, **details: Any) -> "Entry":
        """Set the `cause`, and any other attribute, of an entry that was just made."""
        vars(self).update(details, cause=cause)
        return self

    def _replace(self, /, **changes: Any) -> "Entry":
        return super()._replace(**changes).because(**vars(self) | {"cause": self.cause})

    def to_dict(self) -> dict[str, Any]:
        """The same, ready for JSON."""
        ranges = [list(pair) for pair in self.ranges]
        return self._asdict() | vars(self) | {"ranges": ranges, "cause": self.cause}


@dataclass(frozen=True)
class Report:
    """The account of one selection or prompt.

    Attributes:
        limit: The most tokens that were allowed.
        tokens: How many were used.
        sections: The tokens of each part, which add up to `tokens`.
        entries: What became of each input.
        tokenizer: What counted them.
        estimated: Whether the provider's count may differ.
        safety_factor: What the tokenizer's counts were multiplied by.
        notes: Anything else that the user should know.
        correction: What the budget's limit was divided by, having learned from the provider's counts.
        retries: How often the provider refused this request before it was fitted again.
    """

    limit: int
    tokens: int
    sections: Mapping[str, int]
    entries: tuple[Entry, ...]
    tokenizer: str
    estimated: bool = False
    safety_factor: float = 1.0
    notes: tuple[str, ...] = ()
    correction: float = 1.0
    retries: int = 0

    def to_dict(self) -> dict[str, Any]:
        """The same, ready for JSON."""
        entries = [entry.to_dict() for entry in self.entries]
        return vars(self) | {"sections": dict(self.sections), "entries": entries, "notes": list(self.notes)}

    def _headline(self) -> str:
        used = f"{self.tokens:,} of {self.limit:,} tokens ({self.tokens / max(self.limit, 1):.0%})"
        if not self.estimated:
            return f"{used}, counted with {self.tokenizer}"
        factor = f" and a safety factor of {self.safety_factor:g}" if self.safety_factor > 1 else ""
        return f"{used}, estimated with {self.tokenizer}{factor}"

    def _fates(self) -> dict[tuple[str, Status, str], list[Entry]]:
        """The entries by section, status and reason. A passage's reason is taken without its own figures."""
        fates = defaultdict(list)
        for entry in self.entries:
            reason = entry.reason.partition(" (")[0] if entry.rank else entry.reason
            fates[entry.section, entry.status, reason].append(entry)
        return fates

    def __str__(self) -> str:
        fates, lines = self._fates(), [self._headline()]
        for section in dict.fromkeys(itertools.chain(self.sections, (e.section for e in self.entries))):
            lines.append(f"  {section:<10}{self.sections.get(section, 0):>8,}")
            for (own_section, status, reason), entries in fates.items():
                if own_section == section:
                    lines.append(f"    {len(entries):,} {status}: {reason}")
                    lines += _nearest_misses([entry for entry in entries if entry.reason != reason])
        return "\n".join([*lines, *(f"  note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        from budget_plugins.core.display import report_html

        return report_html(self)


def _nearest_misses(dropped: list[Entry]) -> list[str]:
    nearest = sorted(dropped, key=lambda entry: (-(entry.score or 0), entry.rank))[:_MISSES_SHOWN]
    return [
        f"      {entry.source or f'passage {entry.position}'}: {entry.reason.partition(' (')[2][:-1]}"
        for entry in nearest
    ]
