"""History policies. They only hold settings, and compose: pass any of them in `history_policies`."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple, TypeAlias

from budget_plugins.core.chat import Message
from budget_plugins.core.checks import check_int, check_items, check_number
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.llms import check_llm
from budget_plugins.packing.summary_cache import SummaryCache
from budget_plugins.scoring.scorers import check_scorer


@dataclass(frozen=True)
class SlidingWindow:
    """Keep the newest whole turns. This always applies; pass it to change its settings.

    Args:
        turns: The most turns to keep.
        step: When turns must go, up to this share of the rest goes with them, so that the prompt's start
            then stays the same for a while and the provider's cache is used. 0 evicts one at a time.
    """

    turns: int | None = None
    _: KW_ONLY
    step: float = 0.25

    def __post_init__(self) -> None:
        if self.turns is not None:
            check_int("turns", self.turns)
        check_number("step", self.step, least=0, most=0.9)


@dataclass(frozen=True)
class Folding:
    """Keep a running summary of the turns that have left the window.

    Args:
        summarizer: A model of either framework, or a function from a prompt to a summary. By default,
            sentences are extracted with no model.
        every: Also fold each time this many turns have gathered, even within the budget.
        max_tokens: The longest summary.
        max_input_tokens: The longest prompt that the summarizer is sent.
    """

    summarizer: Any = None
    _: KW_ONLY
    every: int | None = None
    max_tokens: int = 400
    max_input_tokens: int = 3000
    _cache: SummaryCache = field(default_factory=SummaryCache, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.summarizer is not None:
            check_llm("summarizer", self.summarizer)
        if self.every is not None:
            check_int("every", self.every, least=1)
        check_int("max_tokens", self.max_tokens, least=1)
        check_int("max_input_tokens", self.max_input_tokens, least=self.max_tokens + 200)


@dataclass(frozen=True)
class Relevance:
    """Bring back the older turns that bear on the query, in their original order.

    Args:
        turns: The most turns to bring back.
        share: The most of the history's tokens that they may take.
        scorer: Rates turns in place of BM25; anything that `Selector` takes as one.
    """

    turns: int = 3
    _: KW_ONLY
    share: float = 0.4
    scorer: Any = None

    def __post_init__(self) -> None:
        check_int("turns", self.turns, least=1)
        check_number("share", self.share, least=0, most=1)
        if self.scorer is not None:
            check_scorer("scorer", self.scorer)


@dataclass(frozen=True)
class MemorySearch:
    """Search a store with the query, and add what is found to the memory section.

    Args:
        store: A LangGraph store, a vector store, either framework's retriever, or a function of the query.
        namespace: For a LangGraph store: a tuple, or a function that gives the current user's.
        k: The most results to take.
        max_tokens: The cap of the memory section, unless `sections` sets one.
    """

    store: Any
    _: KW_ONLY
    namespace: tuple[str, ...] | Callable[[], tuple[str, ...]] | None = None
    k: int = 8
    max_tokens: int = 500

    def __post_init__(self) -> None:
        check_int("k", self.k, least=1)
        check_int("max_tokens", self.max_tokens, least=1)
        if hasattr(self.store, "list_namespaces"):
            if not (isinstance(self.namespace, tuple) or callable(self.namespace)):
                raise InvalidInputError(
                    "A LangGraph store needs namespace=, a tuple, so that users stay apart."
                )
        elif not callable(self.store) and not any(
            hasattr(self.store, method) for method in ("similarity_search", "invoke", "retrieve")
        ):
            raise InvalidInputError(
                f"store is of type {type(self.store).__name__}; pass a store, a retriever or a function."
            )


@dataclass(frozen=True)
class Deduplication:
    """Show a record only in its latest form, and a paragraph that the user keeps repeating only once.

    Args:
        key: Gives a message's record key, or None. It gets the message as a dict, and for a tool result
            the call that asked for it. A message's own `budget_record` key applies even without this policy.
    """

    key: Callable[[Message, Message | None], Hashable | None] | None = None

    def __post_init__(self) -> None:
        if self.key is not None and not callable(self.key):
            raise InvalidInputError("key must be a function of (message, call); pass one, or leave it out.")


HistoryPolicy: TypeAlias = SlidingWindow | Folding | Relevance | MemorySearch | Deduplication


class Policies(NamedTuple):
    window: SlidingWindow = SlidingWindow()
    folding: Folding | None = None
    relevance: Relevance | None = None
    memory: MemorySearch | None = None
    deduplication: Deduplication | None = None

    @classmethod
    def of(cls, policies: Sequence[HistoryPolicy]) -> "Policies":
        slots = dict(
            zip((SlidingWindow, Folding, Relevance, MemorySearch, Deduplication), cls._fields, strict=True)
        )
        given: dict[str, Any] = {}
        for policy in check_items("history_policies", policies):
            slot = next((name for kind, name in slots.items() if isinstance(policy, kind)), None)
            if slot is None or slot in given:
                names = ", ".join(kind.__name__ for kind in slots)
                raise InvalidInputError(
                    f"history_policies holds {policy!r:.60}; pass at most one each of {names}."
                )
            given[slot] = policy
        return cls(**given)
