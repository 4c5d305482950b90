"""Getting a context for each chunk from the model or the cache, and making it fit."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from budget_plugins.core.budget import Budget, check_budget
from budget_plugins.core.calls import Call, Steps
from budget_plugins.core.checks import check_int, check_text
from budget_plugins.core.encodings import without_surrogates
from budget_plugins.core.errors import BudgetWarning, InvalidInputError, UnknownModelError
from budget_plugins.core.llms import check_llm, complete
from budget_plugins.core.models import name_of
from budget_plugins.core.passage import Passage
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.enrichment.cache import ReplyCache, cache_key
from budget_plugins.enrichment.cost import CostEstimate, estimate_cost
from budget_plugins.enrichment.prompts import INSTRUCTION, Prompt, prompts_for, within
from budget_plugins.enrichment.schedule import Schedule
from budget_plugins.splitting.splitter import Splitter
from budget_plugins.structure.head import head


@dataclass(kw_only=True, eq=False, repr=False)
class ContextOptions:
    """The settings that `Contextualizer` and both adapters share; docs/enrichment.md explains them."""

    llm: Any
    splitter: Any
    cache: str | os.PathLike[str] | None
    budget: Any = None
    instruction: str = INSTRUCTION
    model_name: str | None = None
    workers: int = 4


class Slot(NamedTuple):
    """A chunk, and its embedded view and the LLM's as they would render with a given context."""

    chunk: Passage
    views: Callable[[str], Sequence[str]]


Work = Sequence[tuple[Passage, Sequence[Slot]]]  # documents, each with its chunks


class _Plan(NamedTuple):
    keys: list[str]  # one for each slot
    replies: dict[str, str]
    groups: list[dict[str, Prompt]]  # what is still to be asked, by shared prefix


class ContextWriter:
    def __init__(self, options: ContextOptions, splitter: Splitter) -> None:
        check_llm("llm", options.llm)
        if splitter.reserve < 1:
            raise InvalidInputError(
                "The splitter leaves no room for a context; give it reserve=, such as 100."
            )
        self._llm, self._splitter = options.llm, splitter
        self._cache = ReplyCache(options.cache)
        self._instruction = check_text("instruction", options.instruction)
        self._workers = check_int("workers", options.workers, least=1)
        self.model_name = check_text("model_name", options.model_name or _name(options.llm))
        try:
            self._budget = check_budget(
                options.budget
                or Budget.for_model(options.model_name or options.llm, reserve=2 * splitter.reserve)
            )
        except UnknownModelError:
            raise UnknownModelError(
                f"The context window of {self.model_name!r} is not known; "
                "pass budget=, such as Budget(8192, reserve=200)."
            ) from None

    def estimate(self, work: Work) -> CostEstimate:
        plan = self._plan(work)
        groups = [list(group.values()) for group in plan.groups]
        return estimate_cost(groups, len(plan.keys), self._splitter.reserve, self._budget, self.model_name)

    def contexts(self, work: Work, show_progress: bool) -> Steps[list[str]]:
        """One for each slot, in order; empty where there is none."""
        plan = yield Call(partial(self._plan, work))
        if plan.groups:
            yield Call(self._cache.check_writable)
            jobs = [[partial(self._answer, k, p, plan.replies) for k, p in g.items()] for g in plan.groups]
            schedule = Schedule(jobs, self._workers, show_progress)
            yield Call(schedule.run, schedule.arun)
        contexts: list[str] = yield Call(partial(self._fit_all, work, [plan.replies[k] for k in plan.keys]))
        return contexts

    def ask(self, llm: Any, prompt: Prompt) -> Steps[str]:
        if getattr(llm, "_llm_type", None) != "anthropic-chat":
            return complete(llm, "".join(prompt))
        # Anthropic caches a prefix only up to a block that is marked.
        prefix = {"type": "text", "text": prompt.prefix, "cache_control": {"type": "ephemeral"}}
        messages: Any = [{"role": "user", "content": [prefix, {"type": "text", "text": prompt.rest}]}]
        return complete(llm, messages)

    def _plan(self, work: Work) -> _Plan:
        keyed = [
            (cache_key(self.model_name, "".join(prompt)), prompt)
            for document, slots in work
            for prompt in prompts_for(
                document, [slot.chunk for slot in slots], self._instruction, self._budget
            )
        ]
        keys = [key for key, _ in keyed]
        replies, groups = self._cache.get(keys), dict[str, dict[str, Prompt]]()
        for key, prompt in keyed:
            if key not in replies:
                groups.setdefault(prompt.prefix, {})[key] = prompt
        return _Plan(keys, replies, list(groups.values()))

    def _answer(self, key: str, prompt: Prompt, replies: dict[str, str]) -> Steps[None]:
        prompt = yield Call(partial(within, self._budget, prompt))
        replies[key] = without_surrogates((yield from self.ask(self._llm, prompt)))
        if replies[key].strip():  # a blank reply is a fault that the next run may not have
            yield Call(partial(self._cache.put, key, replies[key]))

    def _fit_all(self, work: Work, replies: Sequence[str]) -> list[str]:
        contexts, faults, waiting = [], Counter[str](), iter(replies)
        for document, slots in work:
            limits = self._splitter._limits(self._splitter._structure_of(document))
            for slot in slots:
                reply = " ".join(next(waiting).split())
                contexts.append(self._fit(reply, slot, limits))
                if not reply:
                    faults["came back empty (run again to ask for them anew)"] += 1
                elif contexts[-1] != reply:
                    faults["were cut to fit (raise the splitter's reserve, or ask for less)"] += 1
        for fault, number in faults.items():
            warnings.warn(f"{number:,} of {len(contexts):,} contexts {fault}.", BudgetWarning, stacklevel=2)
        return contexts

    def _fit(self, reply: str, slot: Slot, limits: Sequence[tuple[Tokenizer, int]]) -> str:
        tokenizer = limits[0][0]
        tokens = self._splitter.reserve + tokenizer.count("")
        while context := head(tokenizer, reply, tokens).rstrip():
            views = zip(slot.views(context), limits, strict=False)
            if all(counter.count(view) <= size for view, (counter, size) in views):
                break
            tokens = min(tokens, tokenizer.count(context)) - 1
        return context


def _name(llm: Any) -> str:
    return name_of(llm) or getattr(llm, "__name__", type(llm).__name__)
