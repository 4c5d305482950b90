"""Where the selected passages stand in a prompt. Each order takes them best first."""

from collections.abc import Callable
from typing import Literal

from budget_plugins.selection.draft import Chosen

Order = Literal["best_last", "best_first", "best_at_ends", "source"]


def _by_source(items: list[Chosen]) -> list[Chosen]:
    """Documents in the order of their best passage, and each one's passages as they stand in it."""
    first_seen: dict[object, int] = {}

    def place(item: Chosen) -> tuple[int, float, int]:
        passage = item.passage
        document = first_seen.setdefault(
            passage.source or passage.document_id or item.position, len(first_seen)
        )
        page = int(passage.page) if str(passage.page).isdecimal() else 0
        return document, page, passage.start or 0

    return sorted(items, key=place)


ORDERS: dict[str, Callable[[list[Chosen]], list[Chosen]]] = {
    "best_last": lambda items: items[::-1],
    "best_first": list,
    "best_at_ends": lambda items: items[::2] + items[1::2][::-1],
    "source": _by_source,
}
