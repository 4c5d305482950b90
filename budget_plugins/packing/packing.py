"""One pack from start to end: count what is required, share out the rest, fill each section, recount."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from budget_plugins.core.budget import Budget
from budget_plugins.core.calls import Steps
from budget_plugins.core.chat import Message, count_chat, count_message, text_of
from budget_plugins.core.documents import as_passage, listed
from budget_plugins.core.errors import BudgetExceededError
from budget_plugins.packing import memory
from budget_plugins.packing.account import report_of
from budget_plugins.packing.allocation import Claim, Section, allocate, claims_for
from budget_plugins.packing.current_turn import Rounds
from budget_plugins.packing.history import History
from budget_plugins.packing.policies import Policies
from budget_plugins.packing.repeats import Repeats
from budget_plugins.packing.request import Filled, Packed, Parts, Request
from budget_plugins.packing.results import cost
from budget_plugins.packing.turns import is_instruction, sent
from budget_plugins.selection.draft import Chosen, Draft, Layout
from budget_plugins.selection.options import SelectionOptions
from budget_plugins.selection.pool import Pool

_REMEDY = "Shorten these parts, lower the reserve, or use a model with a larger window."


class Outcome(NamedTuple):
    """For adapters: `messages` still hold their origins, and `items` are the candidates as given."""

    packed: Packed
    messages: list[Message]
    chosen: list[Chosen]
    items: list[Any]


class Packing:
    def __init__(
        self,
        request: Request,
        budget: Budget,
        sections: Mapping[str, Section],
        policies: Policies,
        options: SelectionOptions,
        layout: Layout,
        escape: Callable[[str], str],
    ) -> None:
        self._request, self._limit, self._tokenizer = request, budget.limit, budget.tokenizer
        self._facts = Layout(budget.tokenizer, lambda fact, _: escape(fact.passage.render()), "\n")
        self._policies, self._sections = policies, dict(sections)
        if policies.memory and (own := sections.get("memory", Section())).cap is None:
            self._sections["memory"] = replace(own, cap=max(policies.memory.max_tokens, own.floor or 0))
        standing = [text_of(m) for m in request.compose(Parts()) if is_instruction(m)]
        self._repeats = Repeats(policies.deduplication, [*standing, request.query])
        self._instructions = self._repeats.clean(request.instructions)
        steps = self._repeats.clean([*request.question, *request.steps], answered=False)
        request.question, steps = steps[: len(request.question)], steps[len(request.question) :]
        self._rounds = Rounds(steps, self._tokenizer, self._limit, policies.window.step)
        self._passages = Pool(request.passages, options, layout)

    def run(self) -> Steps[Outcome]:
        request, tokenizer = self._request, self._tokenizer
        fixed = self._fixed_sections()
        free = self._limit - sum(fixed.values())
        self._require(fixed)
        self._history = History(
            request.messages, request.bounds, self._policies, self._repeats, tokenizer, free
        )
        self._memory = yield from self._gather_memory(free)
        yield from self._passages.prepare(request.query, max(free, 1))
        claims = self._claims(fixed, free)
        while True:
            filled = yield from self._fill(free, claims)
            messages = request.compose(self._parts(filled))
            tokens = count_chat(tokenizer, messages, request.tools)
            if tokens <= self._limit:
                break
            # Counts are not additive, and a template may use a part twice: shrink in proportion.
            room, spent = self._limit - sum(fixed.values()), sum(filled.tokens.values())
            if free <= sum(claim.least for claim in claims.values()):
                self._require(fixed | {"pinned passages and tool calls": tokens - sum(fixed.values())})
            free = min(free - 1, spent * room // (tokens - sum(fixed.values())))
        selection = self._passages.selection(filled.passages, self._limit)
        facts = self._memory.selection(filled.memory, self._limit)
        entries = selection.report.entries + tuple(e._replace(section="memory") for e in facts.report.entries)
        lines = [*self._instructions, *request.question]
        report = report_of(request, tokenizer, self._limit, messages, tokens, fixed, filled, lines, entries)
        clean = [{k: v for k, v in message.items() if not k.startswith("budget_")} for message in messages]
        packed = Packed(clean, selection.passages, tokens, report, selection.candidates)
        return Outcome(packed, messages, filled.passages.chosen, self._passages.items)

    def _required(self) -> Parts:
        return Parts(sent(self._instructions), sent(self._request.question))

    def _count(self, parts: Parts) -> int:
        return count_chat(self._tokenizer, self._request.compose(parts), self._request.tools)

    def _parts(self, filled: Filled) -> Parts:
        history = sent([*self._instructions, *filled.past.lines])
        question = sent(self._request.question)
        return Parts(history, question, filled.passages.text, filled.memory.text, sent(filled.steps))

    def _fixed_sections(self) -> dict[str, int]:
        messages, total = self._request.compose(self._required()), self._count(self._required())
        tools = total - count_chat(self._tokenizer, messages) if self._request.tools else 0
        system = min(
            total - tools, sum(count_message(self._tokenizer, m) for m in messages if is_instruction(m))
        )
        return {"system": system, "query": total - tools - system, "tools": tools}

    def _require(self, sections: Mapping[str, int]) -> None:
        if sum(sections.values()) > self._limit:
            raise BudgetExceededError(self._limit, sections, _REMEDY)

    def _gather_memory(self, free: int) -> Steps[Pool]:
        facts = [as_passage(fact) for fact in listed("memory", self._request.memory)]
        outdated = memory.outdated(facts)
        if self._policies.memory and self._request.query:
            facts += yield from memory.search(self._policies.memory, self._request.query)
        pool = Pool(facts, SelectionOptions(), self._facts)
        pool.exclude(outdated, "an outdated record")
        yield from pool.prepare(self._request.query, max(free, 1))
        return pool

    def _claims(self, fixed: Mapping[str, int], free: int) -> dict[str, Claim]:
        claims, self._wrappers = claims_for(self._sections, free), {}
        probes = self._required()._replace(context="x"), self._required()._replace(memory="x")
        for name, pool, probe in zip(
            ("passages", "memory"), (self._passages, self._memory), probes, strict=True
        ):
            demand, least = pool.demand(free + 1), pool.pinned().tokens
            wrapper = max(0, self._count(probe) - sum(fixed.values()) - 1) if demand else 0
            self._wrappers[name] = wrapper
            claims[name] = claims[name]._replace(least=least and least + wrapper, demand=demand + wrapper)
        least = cost(self._tokenizer, self._rounds.smallest(), 1 << 40)
        # Room is kept for results like the recent ones even before they come. Otherwise the history would
        # grow and shrink within each turn, and the provider's cache would never be hit.
        expected = self._history.recent_results_cost() if self._request.tools else 0
        history = self._history.demand()
        demand = max(self._rounds.demand(), expected if history > free else 0)
        claims["results"] = claims["results"]._replace(least=least, demand=demand)
        required = {"pinned passages": claims["passages"].least, "pinned memory": claims["memory"].least}
        self._require({**fixed, **required, "latest tool calls": least})

        floor = claims["history"].floor
        if self._sections.get("history", Section()).floor is None:
            # The previous turn outranks every passage but the best.
            best = min(
                self._passages.best_cost() + self._wrappers["passages"] + self._rounds.demand(), free // 4
            )
            previous = self._history.previous_turn_cost()
            if previous <= free - best - sum(claim.least for claim in claims.values()):
                floor = max(floor, previous)
        claims["history"] = claims["history"]._replace(floor=floor, demand=history)
        return claims

    def _fill(self, free: int, claims: Mapping[str, Claim]) -> Steps[Filled]:
        """Fill the coarsest section first; what each leaves unused is shared out again."""
        claims, used, query = dict(claims), dict[str, int](), self._request.query

        def grant(name: str) -> int:
            return allocate(free - sum(used.values()), {n: c for n, c in claims.items() if n not in used})[
                name
            ]

        def fit(name: str, pool: Pool) -> Draft:
            result = pool.fit(max(grant(name) - self._wrappers[name], pool.pinned().tokens))
            used[name] = result.tokens and result.tokens + self._wrappers[name]
            return result

        past = yield from self._history.fit(allowed := grant("history"), query)
        used["history"] = past.tokens
        steps, used["results"] = self._rounds.fit(grant("results"), query)
        facts, passages = fit("memory", self._memory), fit("passages", self._passages)
        offer = min(past.tokens + free - sum(used.values()), claims["history"].cap)
        asks_a_model = self._policies.folding or self._policies.relevance
        if offer > allowed and not (asks_a_model or claims["results"].demand):
            past = yield from self._history.fit(offer, query)
        return Filled(past, steps, facts, passages, used | {"history": past.tokens})
