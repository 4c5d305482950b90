"""Ranking the values of a conversation's lost text, and writing the best of them down."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from budget_plugins.chat.messages import Message, ToolCall, ToolResult
from budget_plugins.packing.ledger import records, values
from budget_plugins.packing.ledger.records import Identity, Leaf
from budget_plugins.packing.ledger.values import Snippet
from budget_plugins.packing.shortening.json_text import quoted
from budget_plugins.packing.summary_cache import SummaryCache
from budget_plugins.packing.wording import without_passages

_MENTIONED = 3.0  # a value that was said, or used in a call, is worth so much more,
_BESIDE_MENTIONED = 1.5  # and so is the rest of its record
_REPEATED = 0.3  # a value that a better note already holds is worth so much less
_HALF_WORTH_AGE = 12  # in calls and messages
_BY_SPEAKER = {"User": 2.5, "Assistant": 0.5}
_LEAST_WORTH = 0.02
_MOST_SNIPPETS = 40  # of one text
_ASSIGNMENT = re.compile(r"(.{6,}?)(?: is now| is| are| to|:| =) (\S+?)[.!]?")

_leaves, _snippets = SummaryCache[list[Leaf] | bool](), SummaryCache[list[Snippet]]()
_words = SummaryCache[frozenset[str]]()


class Source(NamedTuple):
    """A message, or a call with its result. `shown` is what the prompt still has of it: None for all."""

    message: Message
    call: ToolCall | None
    result: ToolResult | None
    shown: str | None


class Line(NamedTuple):
    """The notes from one source: JSON leaves or snippets, and for a call its arguments."""

    speaker: str
    arguments: Sequence[Leaf]
    items: Sequence[Leaf] | Sequence[Snippet]


class Note(NamedTuple):
    worth: float
    line: int
    item: int  # of its line; below zero, an argument
    value: str


class Notes:
    """`sources` come newest first. `later` are those after the ledger, which only make values outdated."""

    def __init__(self, sources: Iterable[Source], later: Iterable[Source], max_notes: int) -> None:
        self._lines: list[Line] = []
        self._notes: list[Note] = []
        self._mentioned: set[str] = set()
        self._known_fields: dict[tuple[tuple[str, str], str], list[Identity]] = {}
        self._known_results: dict[tuple[str, str], set[str]] = {}
        self._known_subjects: set[str] = set()
        for source in later:
            self._read(source._replace(shown=None))
        self._mentioned.clear()  # or the ledger, and the provider's cache, would change with every message
        for source in sources:
            if source.call is None or len(self._notes) < max_notes:
                self._read(source)
        self.ranked = self._ranked()

    def text(self, count: int) -> str:
        """The best `count` notes, in the conversation's order."""
        chosen = sorted(self.ranked[:count], key=lambda note: (-note.line, note.item))
        by_line = itertools.groupby(chosen, lambda note: note.line)
        return "\n".join(_written(self._lines[line], [n.item for n in notes]) for line, notes in by_line)

    def _read(self, source: Source) -> None:
        if source.call is None:
            text = without_passages(source.message.text)
            self._mentioned |= _words.of(text, None, lambda: values.words_of(text))
            line = Line(source.message.role.title(), (), _snippets_of(text, source.message.role == "user"))
            current = [index for index, item in enumerate(line.items) if self._is_current_speech(line, item)]
        else:
            line, current = self._read_call(source.call, source.result.text if source.result else "")
        if source.shown is None or not current:
            return
        age = _HALF_WORTH_AGE / (_HALF_WORTH_AGE + len(self._lines))
        for index in current:
            item = line.arguments[index] if index < 0 else line.items[index]
            value = item.value if isinstance(item, Leaf) else item.text
            if not source.shown or value.strip("…") not in source.shown:
                # What the user laid down holds however old it is.
                recency = max(age, 0.5) if line.speaker == "User" else age
                self._notes.append(Note(recency, len(self._lines), index, value))
        self._lines.append(line)

    def _read_call(self, call: ToolCall, text: str) -> tuple[Line, list[int]]:
        arguments = _leaves_of(call.arguments, ()) or []
        self._mentioned.update(leaf.value for leaf in arguments)
        identity = records.identity_in(arguments) or ((call.name, call.arguments),)
        leaves = _leaves_of(text, identity)
        items: Sequence[Leaf] | Sequence[Snippet] = leaves or ()
        if leaves is not None:
            current = [index for index, leaf in enumerate(leaves) if not self._is_outdated(leaf)]
            for record, field in {field for leaf in leaves for field in leaf.fields}:
                self._known_fields.setdefault((record[0], field), []).append(record)
            is_superseded = bool(leaves) and not current
        else:  # of a call that was made again, only the lines about other things still hold
            items = found = _snippets_of(text, False)
            newer = self._known_results.get((call.name, call.arguments))
            current = [at for at, item in enumerate(found) if newer is None or not _ids(item) <= newer]
            self._known_results.setdefault((call.name, call.arguments), set()).update(*map(_ids, found))
            is_superseded = newer is not None
        if not is_superseded:
            current += (at for at in range(-len(arguments), 0) if not self._is_outdated(arguments[at]))
        return Line(f"Tool {records.bare(call.name)}", arguments, items), current

    def _is_outdated(self, leaf: Leaf) -> bool:
        newer = ((record, self._known_fields.get((record[0], field), ())) for record, field in leaf.fields)
        return any(records.is_same_record(record, other) for record, others in newer for other in others)

    def _is_current_speech(self, line: Line, item: Leaf | Snippet) -> bool:
        """Of "The code is 12" and a later "The code is 34", only the later holds."""
        assert isinstance(item, Snippet)
        stated = _ASSIGNMENT.fullmatch(item.text)
        subject = stated[1].lower() if stated and stated[2] in item.values else item.text
        is_new = subject not in self._known_subjects
        self._known_subjects.add(subject)
        return is_new

    def _ranked(self) -> list[Note]:
        notes = [note._replace(worth=note.worth * self._worth(note)) for note in self._notes]
        seen, ranked = Counter[str](), []
        for note in sorted(notes, key=lambda note: -note.worth):
            line = self._lines[note.line]
            item = line.arguments[note.item] if note.item < 0 else line.items[note.item]
            held = [item.value] if isinstance(item, Leaf) else _best_values(item)
            repeats = min((seen[value] for value in held), default=0)
            seen.update([item.value] if isinstance(item, Leaf) else item.values.keys())
            ranked.append(note._replace(worth=note.worth * _REPEATED**repeats))
        return sorted((note for note in ranked if note.worth >= _LEAST_WORTH), key=lambda note: -note.worth)

    def _worth(self, note: Note) -> float:
        line = self._lines[note.line]
        pool = line.arguments if note.item < 0 else line.items
        item = pool[note.item]
        if isinstance(item, Leaf):
            worth = item.worth / item.siblings**0.5
            if item.value in self._mentioned and len(item.value) > 2:
                return worth * _MENTIONED
            label = pool[item.labels[-1]] if item.labels else None
            return worth * (
                _BESIDE_MENTIONED if isinstance(label, Leaf) and label.value in self._mentioned else 1
            )
        worth = max(item.values.values(), default=0.0)
        if line.speaker == "User" and item.text.endswith(("?", "？")):
            worth = worth if worth >= values.DATE else 0.0  # a question lays nothing down
        elif line.speaker == "User" and item.is_constraint:
            worth = max(worth, values.CONSTRAINT)
        elif line.speaker != "User":
            is_mentioned = line.speaker != "Assistant" and not _ids(item).isdisjoint(self._mentioned)
            worth *= (_MENTIONED if is_mentioned else 1) / len(line.items) ** 0.5
        # A leaf holds its value in about thirty characters, and a sentence competes with that.
        return worth * _BY_SPEAKER.get(line.speaker, 1.0) * min(1.0, 30 / len(item.text)) ** 0.5


def _best_values(snippet: Snippet) -> list[str]:
    best = max(snippet.values.values(), default=0)
    return (
        [] if snippet.is_constraint else [value for value, worth in snippet.values.items() if worth == best]
    )


def _ids(snippet: Snippet) -> set[str]:
    return {value for value, worth in snippet.values.items() if worth == values.IDENTIFIER}


def _leaves_of(text: str, identity: Identity) -> list[Leaf] | None:
    def make() -> list[Leaf] | bool:
        leaves = records.leaves_of(text, identity)
        return False if leaves is None else leaves

    found = _leaves.of(text, hash(identity), make)
    return found if isinstance(found, list) else None


def _snippets_of(text: str, is_users: bool) -> list[Snippet]:
    def make() -> list[Snippet]:
        found = values.snippets(text) if is_users else values.snippets(text, longest=values.LONGEST_VALUE)
        found = [snippet for snippet in found if is_users or snippet.values]
        best = sorted(
            found, key=lambda s: -max([values.CONSTRAINT * s.is_constraint * is_users, *s.values.values()])
        )
        return [snippet for snippet in found if snippet in best[:_MOST_SNIPPETS]]

    return _snippets.of(text, is_users, make)


def _written(line: Line, chosen: Sequence[int]) -> str:
    """Everything from a message or a tool is on its speaker's line, quoted where it could pass for more."""
    arguments = _with_labels(line.arguments, [len(line.arguments) + at for at in chosen if at < 0])
    items = [line.items[at] for at in chosen if at >= 0]
    said = " ".join(quoted(item.text) for item in items if isinstance(item, Snippet))
    leaves = _with_labels(line.items, [at for at in chosen if at >= 0]) if items and not said else []
    if not arguments and not any(
        leaf.labels or (leaf.fields[:1] and leaf.worth == values.IDENTIFIER) for leaf in leaves
    ):
        arguments = sorted(line.arguments, key=lambda leaf: -leaf.worth)[:3]  # they say what the result is of
    speaker = line.speaker + (f"({records.rendered(arguments)[1:-1]})" if arguments else "")
    said = said or (records.rendered(leaves) if leaves else "")
    return f"{speaker}: {said}" if said else speaker


def _with_labels(leaves: Sequence[Leaf] | Sequence[Snippet], chosen: Sequence[int]) -> list[Leaf]:
    known = [leaf for leaf in leaves if isinstance(leaf, Leaf)]
    return [known[at] for at in sorted({*chosen, *(label for at in chosen for label in known[at].labels)})]
