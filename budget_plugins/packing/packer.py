"""The public packer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from budget_plugins.core.budget import Budget, check_budget
from budget_plugins.core.calls import arun, run
from budget_plugins.core.checks import check_text
from budget_plugins.packing.engine import pack
from budget_plugins.packing.options import PackerOptions, check_packer_options
from budget_plugins.packing.request import Packed, Request


@dataclass
class Packer(PackerOptions):
    """Builds one prompt within a budget. System, query and tools are never dropped.

    Args:
        budget: The limit, and how to count.
        order: `best_last` (beside the question), `best_first`, `best_at_ends` or `source`.
        template: How a passage renders: `{text}`, `{id}` (its number) and metadata keys. By default
            `[1] title | section`, with whichever of these it has, on a line before its text.
        separator: What stands between passages.
        sections: A `Section` for any of `passages`, `history`, `memory` and `results`.
        history_policies: Any of `SlidingWindow`, `Folding`, `Relevance`, `MemorySearch`, `Deduplication`.

    It also takes the selection settings of `Selector`, such as `strategy` and `reranker`.
    """

    budget: Budget

    def __post_init__(self) -> None:
        check_budget(self.budget)
        check_packer_options(self)

    def pack(
        self,
        *,
        system: Any = "",
        query: str = "",
        passages: Iterable[Any] = (),
        history: Iterable[Any] = (),
        memory: Iterable[Any] = (),
        tools: Iterable[Mapping[str, Any]] = (),
        budget: Budget | None = None,
    ) -> Packed:
        """Pack OpenAI-style messages. With no `query`, the history's last turn is the one being answered.

        `budget` replaces the packer's own for this call.
        """
        return run(
            pack(self, budget or self.budget, _request(system, query, passages, history, memory, tools))
        ).packed

    async def apack(
        self,
        *,
        system: Any = "",
        query: str = "",
        passages: Iterable[Any] = (),
        history: Iterable[Any] = (),
        memory: Iterable[Any] = (),
        tools: Iterable[Mapping[str, Any]] = (),
        budget: Budget | None = None,
    ) -> Packed:
        """`pack`, awaiting any model or store."""
        request = _request(system, query, passages, history, memory, tools)
        return (await arun(pack(self, budget or self.budget, request))).packed


def _request(system: Any, query: str, *sections: Any) -> Request:
    passages, history, memory, tools = (() if section is None else section for section in sections)
    query = check_text("query", query)
    return Request(system=system, query=query, passages=passages, history=history, memory=memory, tools=tools)
