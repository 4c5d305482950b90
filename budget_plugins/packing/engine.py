"""One pack from start to end: count what is required, share out the rest, fit each section, recount."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from budget_plugins.chat.counting import count_chat, counted_with, estimated_parts
from budget_plugins.chat.messages import Message
from budget_plugins.chat.tools import check_tool
from budget_plugins.chat.turns import Outline
from budget_plugins.core.budget import Budget, check_budget
from budget_plugins.core.calls import Steps
from budget_plugins.core.checks import check_items
from budget_plugins.core.errors import BudgetExceededError
from budget_plugins.core.report import Entry, Report
from budget_plugins.packing.allocation import Claim, Section, allocate, claims_for
from budget_plugins.packing.frame import Frame
from budget_plugins.packing.options import PackerOptions
from budget_plugins.packing.ordering import ORDERS
from budget_plugins.packing.policies import Policies, SlidingWindow
from budget_plugins.packing.policies.functions import Revision, revise
from budget_plugins.packing.request import Packed, Request
from budget_plugins.packing.sections.base import FittedSection, PromptSection, entry
from budget_plugins.packing.sections.history import HistorySection
from budget_plugins.packing.sections.memory import MemorySection
from budget_plugins.packing.sections.passages import PassagesSection
from budget_plugins.packing.sections.results import ResultsSection
from budget_plugins.packing.shrinking import Shrinker
from budget_plugins.packing.tracking import sent
from budget_plugins.selection.draft import Layout
from budget_plugins.selection.rendering import PassageRenderer

_REMEDY = "Shorten these parts, lower the reserve, or use a model with a larger window."


class Prompt(NamedTuple):
    """For adapters: `messages` are still typed, and `origins` are the inputs that the passages came from."""

    packed: Packed
    messages: list[Message]
    origins: list[Any]

    def as_dicts(self) -> list[dict[str, Any]]:
        return [message.codec.as_dict(message) for message in self.messages]


def pack(options: PackerOptions, budget: Budget, request: Request) -> Steps[Prompt]:
    engine = yield from start(options, budget, request)
    return (yield from engine.pack(budget.limit))


def start(options: PackerOptions, budget: Budget, request: Request) -> Steps["Engine"]:
    policies, revision = Policies.of(options.history_policies), None
    outline = Outline(list(check_items("history", request.history)))
    if policies.functions:
        revision = yield from revise(outline, policies.functions, request.has_question)
    tokenizer = check_budget(budget).tokenizer
    frame = Frame(request, revision.outline if revision else outline, tokenizer, policies.deduplication)
    return Engine(frame, options, policies, budget, revision)


class Engine:
    """One request, which can be packed again within another limit at no further cost in model calls."""

    def __init__(
        self,
        frame: Frame,
        options: PackerOptions,
        policies: Policies,
        budget: Budget,
        revision: Revision | None,
    ) -> None:
        request, conversation, query, tokenizer = (
            frame.request,
            frame.conversation,
            frame.query,
            budget.tokenizer,
        )
        self._frame, self._tokenizer, self._revision = frame, tokenizer, revision
        self._settings = dict(options.sections or {})
        if policies.memory and (own := self._settings.get("memory", Section())).cap is None:
            self._settings["memory"] = replace(own, cap=max(policies.memory.max_tokens, own.floor or 0))
        self._tools = [
            check_tool(t, f"tools[{i}]") for i, t in enumerate(check_items("tools", request.tools))
        ]
        template = "{text}" if request.is_joined else options.template
        renderer = PassageRenderer(template, options.separator, request.tags)
        layout = Layout(tokenizer, renderer, options.separator, ORDERS[options.order])
        facts = Layout(tokenizer, lambda fact, _: renderer.escaper.text(fact.passage.render()), "\n")
        shrinker = Shrinker(tokenizer, budget.limit, (policies.window or SlidingWindow()).step)
        self._history = HistorySection(conversation, policies, shrinker, query, frame.codec)
        self._results = ResultsSection(conversation, shrinker, query)
        self._memory = MemorySection(
            request.memory,
            policies.memory,
            facts,
            query,
            conversation.context,
            lambda: frame.wrapper_tokens(memory="x"),
        )
        self._passages = PassagesSection(
            request.passages,
            options,
            layout,
            query,
            conversation.context,
            lambda: frame.wrapper_tokens(context="x"),
        )
        # The coarsest comes first, since what each leaves unused is shared out again.
        self._sections: dict[str, PromptSection] = {
            "history": self._history,
            "results": self._results,
            "memory": self._memory,
            "passages": self._passages,
        }

    def pack(self, limit: int) -> Steps[Prompt]:
        fixed = self._frame.fixed_tokens(self._tools)
        _require(limit, fixed)
        free = room = limit - sum(fixed.values())
        yield from self._memory.prepare(free)
        yield from self._passages.prepare(free)
        claims = self._claims(free)
        required = {"pinned passages": "passages", "pinned memory": "memory", "latest tool calls": "results"}
        _require(limit, fixed | {label: claims[name].least for label, name in required.items()})
        while True:
            fitted = yield from self._fill(free, claims)
            messages = self._compose(fitted)
            tokens = count_chat(self._tokenizer, messages, self._tools)
            if tokens <= limit:
                return self._prompt(limit, tokens, messages, fixed, fitted)
            flexible = tokens - sum(fixed.values())
            if free <= sum(claim.least for claim in claims.values()):
                _require(limit, fixed | {"pinned passages and tool calls": flexible})
            # Counts are not additive, and a template may use a part twice: shrink in proportion.
            free = min(free - 1, sum(section.tokens for section in fitted.values()) * room // flexible)

    def _claims(self, free: int) -> dict[str, Claim]:
        demands = {name: section.claim() for name, section in self._sections.items()}
        claims = claims_for(self._settings, demands, free)
        history, results = claims["history"], claims["results"]
        # Room is kept for results like the recent ones even before they come. Otherwise the history would
        # grow and shrink within each turn, and the provider's cache would never be hit.
        if self._tools and history.wanted > free:
            claims["results"] = results._replace(
                wanted=max(results.wanted, self._history.recent_results_cost())
            )
        # The previous turn outranks every passage but the best.
        if self._settings.get("history", Section()).floor is None:
            best = min(self._passages.best_cost() + results.wanted, free // 4)
            previous = self._history.previous_turn_cost()
            if previous <= free - best - sum(claim.least for claim in claims.values()):
                claims["history"] = history._replace(floor=max(history.floor, previous))
        return claims

    def _fill(self, free: int, claims: Mapping[str, Claim]) -> Steps[dict[str, FittedSection]]:
        fitted: dict[str, FittedSection] = {}
        grants, unused = {}, free
        for name, section in self._sections.items():
            grants[name] = allocate(unused, {n: claim for n, claim in claims.items() if n not in fitted})[
                name
            ]
            yield from section.prepare(grants[name])
            fitted[name] = section.fit(grants[name])
            unused -= fitted[name].tokens
        offer = min(fitted["history"].tokens + unused, claims["history"].cap)
        if offer > grants["history"] and not (self._history.recalls or claims["results"].wanted):
            fitted["history"] = self._history.fit(offer)
        return fitted

    def _compose(self, fitted: Mapping[str, FittedSection]) -> list[Message]:
        required = self._frame.required
        parts = required._replace(
            history=[*required.history, *sent(fitted["history"].messages)],
            context=fitted["passages"].text,
            memory=fitted["memory"].text,
            steps=sent(fitted["results"].messages),
        )
        return self._frame.compose(parts)

    def _prompt(
        self,
        limit: int,
        tokens: int,
        messages: list[Message],
        fixed: Mapping[str, int],
        fitted: Mapping[str, FittedSection],
    ) -> Prompt:
        tokenizer, request = self._tokenizer, self._frame.request
        sizes = {
            **fixed,
            **{name: fitted[name].tokens for name in ("passages", "history", "memory", "results")},
        }
        # Parts counted apart miss the joined count by a few tokens, which the largest absorbs.
        sizes[max(sizes, key=sizes.__getitem__)] += tokens - sum(sizes.values())
        selection = self._passages.selection(fitted["passages"])
        estimates = estimated_parts(tokenizer, messages, self._tools)
        notes = [note for section in fitted.values() for note in section.notes]
        counter, safety_factor = counted_with(tokenizer)
        report = Report(
            limit=limit,
            tokens=tokens,
            sections={name: size for name, size in sizes.items() if size},
            entries=(*self._required_entries(fixed), *selection.report.entries, *self._other_entries(fitted)),
            tokenizer=counter,
            estimated=tokenizer.estimated or bool(estimates),
            safety_factor=safety_factor,
            notes=(*request.notes, *notes, *(f"estimated: {part}" for part in estimates)),
        )
        written = [message.written() for message in messages]
        packed = Packed(written, selection.passages, tokens, report, selection.candidates, self._tools)
        draft, items = fitted["passages"].draft, self._passages.pool.items
        return Prompt(packed, messages, [items[chosen.position] for chosen in draft.chosen] if draft else [])

    def _required_entries(self, fixed: Mapping[str, int]) -> list[Entry]:
        request = self._frame.request
        given = {
            "system": bool(request.system or (request.compose and fixed["system"])),
            "query": bool(self._frame.query),
            "tools": len(self._tools),
        }
        return [
            entry(name, at, "kept", "required", "required") for name, n in given.items() for at in range(n)
        ]

    def _other_entries(self, fitted: Mapping[str, FittedSection]) -> list[Entry]:
        spoken = [*self._history.entries(fitted["history"]), *self._results.entries(fitted["results"])]
        spoken = self._revision.restored(spoken) if self._revision else spoken
        return [*self._memory.entries(fitted["memory"]), *spoken]


def _require(limit: int, sections: Mapping[str, int]) -> None:
    if sum(sections.values()) > limit:
        raise BudgetExceededError(limit, sections, _REMEDY)
