"""Saying things once: passages of answered questions, records that have changed, repeated instructions."""

from collections.abc import Hashable, Sequence

from budget_plugins.core.chat import Message, text_of
from budget_plugins.packing.content import map_results, map_texts
from budget_plugins.packing.policies import Deduplication
from budget_plugins.packing.results import call_for
from budget_plugins.packing.turns import RECORD_KEY, Line, is_instruction, result_ids
from budget_plugins.packing.wording import SUPERSEDED, without_passages

_SHORTEST_INSTRUCTION = 40  # characters; a shorter paragraph may well be meant again


class Repeats:
    """Is shown the turns from the newest back, so the latest of anything is the one that stays."""

    def __init__(self, policy: Deduplication | None, standing: Sequence[str]) -> None:
        self._policy = policy
        self._records: set[Hashable] = set()
        self._instructions = {text.strip() for text in standing}
        self._paragraphs = {part.strip() for text in standing for part in text.split("\n\n")}

    def clean(self, lines: Sequence[Line], *, answered: bool = True) -> list[Line]:
        callers: list[Message] = []
        for line in lines:
            callers.append(line.message if line.message["role"] != "tool" or not callers else callers[-1])
        pairs = reversed(list(zip(lines, callers, strict=True)))
        return [self._clean(line, caller, answered) for line, caller in pairs][::-1]

    def _clean(self, line: Line, caller: Message, answered: bool) -> Line:
        message, content = line.message, line.message.get("content")
        if line.status == "dropped":
            return line
        is_question = message["role"] == "user" and not answered
        if self._is_outdated(message, caller) and not is_question:
            if is_instruction(message):
                return line.dropped("an outdated record")
            return line.changed(
                map_results(message, lambda _: SUPERSEDED) if result_ids(message) else SUPERSEDED,
                "rewritten",
                "an outdated record",
            )
        if is_instruction(message):
            text = text_of(message).strip()
            is_repeat = text in self._instructions
            self._instructions.add(text)
            return line.dropped("a repeated instruction") if is_repeat else line
        if message["role"] != "user" or is_question:
            return line
        if (asked := map_texts(content, lambda text: without_passages(text, keep_links=True))) != content:
            line = line.changed(asked, "shortened", "passages of an answered question")
        if self._policy and (once := map_texts(asked, self._without_repeats)) != asked:
            line = line.changed(once, "shortened", "a repeated instruction")
        return line

    def _is_outdated(self, message: Message, caller: Message) -> bool:
        key = message.get(RECORD_KEY)
        if key is None and self._policy and self._policy.key:
            key = self._policy.key(message, call_for(caller, message))
        is_outdated = key is not None and key in self._records
        self._records.add(key)
        return is_outdated

    def _without_repeats(self, text: str) -> str:
        parts = text.split("\n\n")
        new = [p for p in parts if len(p) < _SHORTEST_INSTRUCTION or p.strip() not in self._paragraphs]
        self._paragraphs.update(map(str.strip, parts))
        return "\n\n".join(new) or text
