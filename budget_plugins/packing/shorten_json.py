"""Shortening JSON so that it stays valid, keeps what bears on the query, and shows each cut."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from budget_plugins.core.limits import check_nesting
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing.allocation import fair_shares
from budget_plugins.selection.merging import GAP
from budget_plugins.structure.head import count_up_to

_LEAST_PER_ITEM = 24  # tokens; with less, an item would say nothing
_MARKER_TOKENS = 14


class _Number(str):
    """A number as it was written, so that no digit changes."""


def parse(text: str) -> Any:
    """The JSON object or array that the text holds, else None."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        value = json.loads(text, parse_int=_Number, parse_float=_Number, parse_constant=_Number)
        check_nesting(value, "A tool result")
    except (ValueError, RecursionError):
        return None
    return value


@dataclass
class JsonShortener:
    tokenizer: Tokenizer
    query: str
    excerpt: Callable[[str, int], str]

    def shorten(self, value: Any, tokens: int) -> str:
        """JSON of about `tokens` tokens; the caller recounts."""
        whole = _dump(value)
        if (
            not isinstance(value, dict | list | str)
            or isinstance(value, _Number)
            or self._cost(whole, tokens) <= tokens
        ):
            return whole
        if isinstance(value, str):
            return _dump(f"{self.excerpt(value, tokens * 9 // 10 - 4)} {GAP}".lstrip())
        is_list = isinstance(value, list)
        pairs = value.items() if isinstance(value, dict) else ((None, item) for item in value)
        items = [("" if key is None else _dump(key) + ":", item) for key, item in pairs]
        texts = [key + _dump(item) for key, item in items]
        shares = self._shares(texts, tokens - 2, is_list)
        parts = []
        for index, share in sorted(shares.items()):
            key, item = items[index]
            fits = self._cost(texts[index], share) < share
            parts.append(
                texts[index] if fits else key + self.shorten(item, share - self._cost(key, share) - 1)
            )
        if missing := len(items) - len(parts):
            marker = _dump(f"{missing} of {len(items)} {'items' if is_list else 'keys'} left out {GAP}")
            parts.append(marker if is_list else f'"{GAP}":{marker}')
        return ("[%s]" if is_list else "{%s}") % ",".join(parts)

    def _shares(self, texts: list[str], tokens: int, is_list: bool) -> dict[int, int]:
        """The tokens for each item that stays. An object keeps its keys if it can; a list, whole items."""
        from budget_plugins.scoring.lexical import relevance

        if not is_list and len(texts) <= tokens // 2:
            demands = [self._cost(text, tokens) + 1 for text in texts]
            if sum(min(demand, _LEAST_PER_ITEM) for demand in demands) <= tokens:
                return dict(enumerate(fair_shares(tokens, demands)))
        scores, room, shares = relevance(self.query, texts), tokens - _MARKER_TOKENS, {}
        for index in sorted(range(len(texts)), key=lambda i: -scores[i]):
            cost = self._cost(texts[index], room) + 1
            if cost > room and room < _LEAST_PER_ITEM:
                break
            # A huge item leaves room for those after it.
            shares[index] = (
                cost if cost <= room else room // 2 if room > 8 * _LEAST_PER_ITEM and len(texts) > 1 else room
            )
            room -= shares[index]
        return shares

    def _cost(self, text: str, most: int) -> int:
        return count_up_to(self.tokenizer, text, most) - self.tokenizer.count("")


def _dump(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_dump(key)}:{_dump(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_dump, value)) + "]"
    return str(value) if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
