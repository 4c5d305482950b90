"""What became of every input. Reports hold figures, ids and sources, never the users' text."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Status = Literal["kept", "merged", "shortened", "rewritten", "dropped"]


class Entry(NamedTuple):
    """The fate of the input at `position` in its section's list."""

    section: str
    position: int
    status: Status
    reason: str
    id: str | None = None
    source: str | None = None
    ranges: tuple[tuple[int, int], ...] = ()  # the parts of a passage's own text that were delivered


@dataclass(frozen=True)
class Report:
    """The account of one selection or prompt. `sections` adds up to `tokens`."""

    limit: int
    tokens: int
    sections: Mapping[str, int]
    entries: tuple[Entry, ...]
    tokenizer: str
    estimated: bool = False
    safety_factor: float = 1.0
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        entries = [entry._asdict() | {"ranges": [list(r) for r in entry.ranges]} for entry in self.entries]
        return vars(self) | {"sections": dict(self.sections), "entries": entries, "notes": list(self.notes)}

    def _headline(self) -> str:
        used = f"{self.tokens:,} of {self.limit:,} tokens ({self.tokens / max(self.limit, 1):.0%})"
        if not self.estimated:
            return f"{used}, counted with {self.tokenizer}"
        factor = f" and a safety factor of {self.safety_factor:g}" if self.safety_factor > 1 else ""
        return f"{used}, estimated with {self.tokenizer}{factor}"

    def __str__(self) -> str:
        fates = Counter((entry.section, entry.status, entry.reason) for entry in self.entries)
        lines = [self._headline()]
        for section in dict.fromkeys(itertools.chain(self.sections, (e.section for e in self.entries))):
            lines.append(f"  {section:<10}{self.sections.get(section, 0):>8,}")
            lines += [f"    {n:,} {status}: {why}" for (s, status, why), n in fates.items() if s == section]
        return "\n".join([*lines, *(f"  note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        from budget_plugins.core.display import report_html

        return report_html(self)
