"""The settings that `Packer` and the adapters over it share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from budget_plugins.core.checks import check_choice, check_items, check_text
from budget_plugins.packing.allocation import Section, check_sections
from budget_plugins.packing.ordering import ORDERS, Order
from budget_plugins.packing.policies import HistoryPolicy, Policies
from budget_plugins.selection.options import SelectionOptions, check_options
from budget_plugins.selection.rendering import PassageRenderer


@dataclass(kw_only=True, eq=False, repr=False)
class PackerOptions(SelectionOptions):
    """`Packer` explains each setting."""

    order: Order = "best_last"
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
