"""The public packer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from budget_plugins.core.budget import Budget, check_budget
from budget_plugins.core.calls import Steps, arun, run
from budget_plugins.core.chat import Message, Tool, check_message
from budget_plugins.core.checks import check_choice, check_items, check_text
from budget_plugins.packing.allocation import Section, check_sections
from budget_plugins.packing.ordering import ORDERS
from budget_plugins.packing.packing import Outcome, Packing
from budget_plugins.packing.policies import HistoryPolicy, Policies
from budget_plugins.packing.request import Packed, Request
from budget_plugins.selection.draft import Layout
from budget_plugins.selection.options import SelectionOptions, check_options
from budget_plugins.selection.rendering import PassageRenderer


@dataclass(kw_only=True, eq=False, repr=False)
class PackerOptions(SelectionOptions):
    """The settings that `Packer` and the adapters over it share; docs/packing.md explains them."""

    order: str = "best_last"
    template: str | None = None
    separator: str = "\n\n"
    sections: Mapping[str, Section] | None = None
    history_policies: Sequence[HistoryPolicy] = ()


def check_packer_options(options: PackerOptions) -> None:
    check_options(options)
    check_choice("order", options.order, ORDERS)
    check_text("separator", options.separator)
    check_sections(options.sections or {})
    options.history_policies = tuple(check_items("history_policies", options.history_policies))
    Policies.of(options.history_policies)
    PassageRenderer(options.template)


def pack(options: PackerOptions, budget: Budget, request: Request) -> Steps[Outcome]:
    renderer = PassageRenderer(
        "{text}" if request.is_joined else options.template, options.separator, request.tags
    )
    layout = Layout(check_budget(budget).tokenizer, renderer, options.separator, ORDERS[options.order])
    policies = Policies.of(options.history_policies)
    return Packing(
        request, budget, options.sections or {}, policies, options, layout, renderer.escaper.text
    ).run()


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
        system: str | Message = "",
        query: str = "",
        passages: Iterable[Any] = (),
        history: Iterable[Message] = (),
        memory: Iterable[Any] = (),
        tools: Iterable[Tool] = (),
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
        system: str | Message = "",
        query: str = "",
        passages: Iterable[Any] = (),
        history: Iterable[Message] = (),
        memory: Iterable[Any] = (),
        tools: Iterable[Tool] = (),
        budget: Budget | None = None,
    ) -> Packed:
        """`pack`, awaiting any model or store."""
        request = _request(system, query, passages, history, memory, tools)
        return (await arun(pack(self, budget or self.budget, request))).packed


def _request(system: str | Message | None, query: str, *sections: Any) -> Request:
    if isinstance(system, str | None):
        system = {"role": "system", "content": system} if system else None
    passages, history, memory, tools = (() if section is None else section for section in sections)
    return Request(
        system=system and check_message(system, "system"),
        query=check_text("query", query),
        passages=passages,
        history=history,
        memory=memory,
        tools=tools,
    )
