"""Reading messages and calls for their values, and knowing which of those later ones have outdated."""

import functools
import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from budget_plugins.chat.messages import Message, ToolCall, ToolResult
from budget_plugins.packing.ledger import records, values
from budget_plugins.packing.ledger.records import Identity, Leaf
from budget_plugins.packing.ledger.values import Snippet
from budget_plugins.packing.shortening.debris import visible_text
from budget_plugins.packing.summary_cache import SummaryCache
from budget_plugins.packing.wording import without_passages
from budget_plugins.structure.formats import guess_format

_READ_FOR_KIND, _READ_OF_A_PAGE, _SHORT_REPLY = 4000, 100_000, 60  # characters
_FAILURE = re.compile(
    r".{0,24}?(?:(?:error|exception)(?!s?\W+(?:null|none|false|0|\[\]))"
    r"|failed|traceback|denied|not found|(?:ok|success)\W+false)",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(r"(.{6,}?)(?: is now| is| are| to|:| =) (\S+?)[.!]?")


class Reading(NamedTuple):
    """What one message, or one call with its result, holds: leaves if that is JSON, else snippets.

    Attributes:
        speaker: A role, such as `User`, or a tool's name.
        call: A call's name and arguments.
        mentioned: The words that were said, or the values that were used as arguments.
        records: What it is about: the call itself, and the id of each record in it.
        preamble: What no note on a result may be read without: a failure, a short reply, a table's head.
    """

    speaker: str
    call: tuple[str, str] | None
    mentioned: frozenset[str]
    arguments: Sequence[Leaf] = ()
    leaves: Sequence[Leaf] = ()
    snippets: Sequence[Snippet] = ()
    records: frozenset[tuple[str, str]] = frozenset()
    preamble: str = ""

    @property
    def is_users(self) -> bool:
        return self.speaker != "Assistant" and self.call is None  # or an instruction's, which counts as much


# Every request of a run reads the same texts again.
_speeches, _calls = SummaryCache[Reading](), SummaryCache[Reading](capacity=512)


def read_speech(message: Message) -> Reading:
    def make() -> Reading:
        text = without_passages(message.text)
        snippets = values.best_snippets(values.with_lists_joined(text), is_users=message.role != "assistant")
        return Reading(message.role.title(), None, values.words_of(text), snippets=snippets)

    return _speeches.of(message.text, message.role, make)


def read_call(call: ToolCall, returned: ToolResult) -> Reading:
    result = returned.text

    def make() -> Reading:
        key = call.name, str(hash(call.arguments))
        arguments = records.leaves_of(call.arguments)
        leaves = records.leaves_of(result, functools.partial(_record_named_by, call.name, arguments), (key,))
        mentioned = frozenset(leaf.value.lstrip("#") for leaf in arguments)
        about = frozenset([key, *(record[0] for leaf in (*arguments, *leaves) for record, _ in leaf.fields)])
        kind = None if leaves else guess_format(result[:_READ_FOR_KIND])
        text = visible_text(result[:_READ_OF_A_PAGE]).text if kind == "html" else result
        snippets = () if leaves else values.best_snippets(text)
        first_line = text[: values.LONGEST_VALUE].strip().partition("\n")[0]
        is_short_reply = not leaves and len(text) <= _SHORT_REPLY
        preamble = first_line if kind == "csv" or is_short_reply or _FAILURE.match(first_line) else ""
        preamble = f"(error) {first_line}" if returned.is_error else preamble
        return Reading(call.name, key, mentioned, arguments, leaves, snippets, about, preamble)

    return _calls.of(result, (call.name, hash(call.arguments), returned.is_error), make)


def _record_named_by(tool: str, arguments: Sequence[Leaf], result_keys: Container[str]) -> Identity:
    """Another page or city of the same tool is another record; a value that the result echoes is no other."""
    if not arguments or not arguments[0].fields or len(arguments[0].path) > 1:
        return ()
    others = [(leaf.path, leaf.value) for leaf in arguments if leaf.path[0] not in result_keys]
    return *arguments[0].fields[0][0], (tool, str(hash(tuple(others))))


def _place_of(reading: Reading, record: Identity, field: str) -> tuple[str, ...]:
    """Any table has an id 1, so that is told apart by what the tool's name is about: `get_order`."""
    key, value = record[0]
    is_ambiguous = key == "id" and value.isdecimal()
    words = re.findall("[a-z]+", re.sub("(?=[A-Z])", " ", reading.speaker).lower()) if is_ambiguous else []
    return key, value, field, *(word.removesuffix("s") for word in words[1:2])


class Updates:
    """Is shown readings from the newest back, and tells what still holds of an older one."""

    def __init__(self) -> None:
        self._fields: dict[tuple[str, ...], dict[Identity, set[str]]] = {}
        self._ids_by_call: dict[tuple[str, str], set[str]] = {}
        self._said: dict[str, str | None] = {}

    def add(self, reading: Reading, *, is_noted: bool) -> None:
        """One that `is_noted` too also outdates the older values that it merely repeats."""
        if reading.call is None:
            self._said |= {subject_of(s): None if is_noted else s.text for s in reading.snippets}
            return
        self._ids_by_call.setdefault(reading.call, set()).update(*(s.ids for s in reading.snippets))
        for scope, leaves in (("", reading.leaves), (reading.speaker, reading.arguments)):
            found: dict[tuple[Identity, str], set[str]] = {}
            for leaf in leaves:
                # An order's line says nothing of the same product in another order.
                is_unnamed = bool(leaf.fields) and leaf.fields[0][0] == (reading.call,)
                for field in leaf.fields[: 1 + is_unnamed]:
                    found.setdefault(field, set()).update(() if is_noted else [leaf.value])
            for (record, name), still_true in found.items():
                self._fields.setdefault(_place_of(reading, record, scope + name), {})[record] = still_true

    def holds(self, reading: Reading, item: int) -> bool:
        """`item` is the index of a leaf or snippet, or below zero, of an argument."""
        if item < 0:  # it is outdated by a later result, or by a later call of the same tool
            argument = reading.arguments[-1 - item]
            if reading.call in self._ids_by_call:
                return False
            return not argument.labels or (
                self._holds(reading, argument, "") and self._holds(reading, argument, reading.speaker)
            )
        if reading.leaves:
            return self._holds(reading, reading.leaves[item], "")
        snippet = reading.snippets[item]
        if reading.call is None:
            return self._said.get(subject_of(snippet), snippet.text) == snippet.text
        # Of a call that was made again, only the lines about other things still hold.
        return reading.call not in self._ids_by_call or bool(snippet.ids - self._ids_by_call[reading.call])

    def _holds(self, reading: Reading, leaf: Leaf, scope: str) -> bool:
        for record, name in leaf.fields:
            for newer, still_true in self._fields.get(_place_of(reading, record, scope + name), {}).items():
                if leaf.value not in still_true and records.is_same_record(record, newer):
                    return False
        return True


def subject_of(snippet: Snippet) -> str:
    """The same for "The code is 12" and "The code is 34", of which only the later holds."""
    stated = _ASSIGNMENT.fullmatch(snippet.text)
    return stated[1].lower() if stated and stated[2] in snippet.values else snippet.text
