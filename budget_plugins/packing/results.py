"""Making tool results smaller: old ones to a stub, new ones to an excerpt."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from budget_plugins.core.calls import run
from budget_plugins.core.documents import as_passage
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing import shorten_json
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


def stub(text: str, tokenizer: Tokenizer, documents: Sequence[Any]) -> str:
    """An old result as its first lines, or its documents' sources. It is the same for any query."""
    if count_up_to(tokenizer, text, 2 * _STUB_TOKENS) <= 2 * _STUB_TOKENS:
        return text
    sources = (as_passage(document).source for document in documents)
    return _marked(text, source_links(filter(None, sources)) or head(tokenizer, text, _STUB_TOKENS))


def least(text: str, tokenizer: Tokenizer) -> str:
    """The least that can stand for a new result."""
    marker = _marked(text, "")
    size = tokenizer.count(marker)
    return text if count_up_to(tokenizer, text, size) <= size else marker


def excerpt(tokenizer: Tokenizer, text: str, tokens: int, query: str, documents: Sequence[Any]) -> str:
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
