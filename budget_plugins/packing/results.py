"""Making tool results smaller: old ones to a stub, new ones to an excerpt."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from budget_plugins.core.calls import run
from budget_plugins.core.chat import Message, count_message
from budget_plugins.core.documents import as_passage
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing import shorten_json
from budget_plugins.packing.allocation import fair_shares
from budget_plugins.packing.content import map_results, result_texts
from budget_plugins.packing.turns import DOCUMENTS_KEY, Line, result_ids
from budget_plugins.packing.wording import SHORTENED, source_links
from budget_plugins.selection.draft import Layout
from budget_plugins.selection.options import SelectionOptions
from budget_plugins.selection.pool import Pool
from budget_plugins.selection.rendering import PassageRenderer
from budget_plugins.structure.head import count_up_to, head

_STUB_TOKENS = 64
_JSON_ATTEMPTS = 6
_SOURCED = PassageRenderer("[{source}]\n{text}")
_BARE = PassageRenderer("{text}")


def cost(tokenizer: Tokenizer, lines: Sequence[Line], most: int) -> int:
    """The tokens of the lines that are sent, or some number above `most` if they have more."""
    total = 0
    for line in lines:
        if line.status != "dropped" and total <= most:
            long = [text for text in result_texts(line.message) if len(text) > 8 * most]
            over = any(count_up_to(tokenizer, text, most) > most for text in long)
            total += most + 1 if over else count_message(tokenizer, line.message)
    return total


def stubbed(tokenizer: Tokenizer, line: Line) -> Line:
    """An old result as its first lines, or its documents' sources. It is the same for any query."""
    if line.status != "kept" or not result_ids(line.message):
        return line

    def stub(text: str) -> str:
        if count_up_to(tokenizer, text, 2 * _STUB_TOKENS) <= 2 * _STUB_TOKENS:
            return text
        sources = (as_passage(document).source for document in line.message.get(DOCUMENTS_KEY, ()))
        start = source_links(filter(None, sources)) or head(tokenizer, text, _STUB_TOKENS)
        return _marked(text, start)

    return _with_texts(line, stub, "an old tool result")


def emptied(tokenizer: Tokenizer, line: Line) -> Line:
    """The least that can stand for a new result."""
    if not result_ids(line.message):
        return line

    def least(text: str) -> str:
        marker = _marked(text, "")
        size = tokenizer.count(marker)
        return text if count_up_to(tokenizer, text, size) <= size else marker

    return _with_texts(line, least, "no room for this tool result")


def excerpted(tokenizer: Tokenizer, lines: Sequence[Line], tokens: int, query: str) -> list[Line]:
    """A round of calls and results within `tokens`, which its results share fairly."""
    floors = [cost(tokenizer, [emptied(tokenizer, line)], tokens) for line in lines]
    wants = [
        max(0, cost(tokenizer, [line], tokens) - floor) for line, floor in zip(lines, floors, strict=True)
    ]
    shares = fair_shares(tokens - sum(floors), wants)
    fitted = []
    for line, floor, want, share in zip(lines, floors, wants, shares, strict=True):
        if share < want:
            asked = " ".join([query, *_arguments(lines[0].message, line.message)])
            line = _excerpt_line(tokenizer, line, floor + share, asked)
        fitted.append(line)
    return fitted


def _excerpt_line(tokenizer: Tokenizer, line: Line, tokens: int, query: str) -> Line:
    texts = result_texts(line.message)
    frame = count_message(tokenizer, {**line.message, "content": map_results(line.message, lambda _: "")})
    shares = iter(fair_shares(tokens - frame - 1, [count_up_to(tokenizer, text, tokens) for text in texts]))
    documents = line.message.get(DOCUMENTS_KEY, ())
    short = _with_texts(
        line,
        lambda text: _excerpt(tokenizer, text, next(shares), query, documents),
        "excerpted for the query",
    )
    return short if count_message(tokenizer, short.message) <= tokens else emptied(tokenizer, line)


def _excerpt(tokenizer: Tokenizer, text: str, tokens: int, query: str, documents: Sequence[Any]) -> str:
    def select(candidates: Sequence[Any], limit: int, renderer: PassageRenderer = _BARE) -> str:
        if limit < 1:
            return ""
        pool = Pool(candidates, SelectionOptions(), Layout(tokenizer, renderer))
        run(pool.prepare(query, limit))
        return pool.fit(limit).text

    if count_up_to(tokenizer, text, tokens) <= tokens:
        return text
    if (value := shorten_json.parse(text)) is not None:
        shortener, aim = shorten_json.JsonShortener(tokenizer, query, lambda s, n: select([s], n)), tokens
        for _ in range(_JSON_ATTEMPTS):
            short = shortener.shorten(value, aim)
            if (used := tokenizer.count(short)) <= tokens:
                return short
            aim = aim * tokens // used - 4
        return _marked(text, "")
    # An artifact may hold what the model must not see: only documents that the text shows stand for it.
    shown = [replace(p, pinned=False) for p in map(as_passage, documents) if p.text in text]
    room = tokens - tokenizer.count("\n" + SHORTENED) - 1
    if 2 * sum(len(passage.text) for passage in shown) < len(text):
        return f"{select([text], room)}\n{SHORTENED}".lstrip()
    return f"{select(shown, room, _SOURCED if all(p.source for p in shown) else _BARE)}\n{SHORTENED}".lstrip()


def _marked(original: str, start: str) -> str:
    ends = original[:40].lstrip()[:1] + original[-40:].rstrip()[-1:]
    if ends in ("{}", "[]"):  # it looks like JSON, so what stands for it is JSON
        return json.dumps({"note": SHORTENED} | ({"start": start} if start else {}), ensure_ascii=False)
    return f"{start}\n{SHORTENED}".lstrip()


def _with_texts(line: Line, change: Callable[[str], str], reason: str) -> Line:
    if line.status == "dropped":
        return line
    content = map_results(line.message, change)
    return line if content == line.message.get("content") else line.changed(content, "shortened", reason)


def call_for(caller: Message, result: Message) -> Message | None:
    calls = caller.get("tool_calls") or ()
    return next((call for call in calls if call.get("id") == result.get("tool_call_id")), None)


def _arguments(caller: Message, result: Message) -> list[str]:
    """The words of the call, which often say better than the user's what was wanted."""
    call = call_for(caller, result) or {}
    arguments = call.get("function", {}).get("arguments")
    arguments = shorten_json.parse(arguments) if isinstance(arguments, str) else arguments
    return (
        [value for value in arguments.values() if isinstance(value, str)]
        if isinstance(arguments, dict)
        else []
    )
