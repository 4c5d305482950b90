"""The latest tool calls. Their results share the room fairly, and are excerpted for what was asked."""

from budget_plugins.chat.messages import ToolCall
from budget_plugins.packing import results, shorten_json
from budget_plugins.packing.allocation import fair_shares
from budget_plugins.packing.conversation import Step
from budget_plugins.packing.shrinking import Shrinker
from budget_plugins.packing.tracking import TrackedMessage, cost
from budget_plugins.structure.head import count_up_to


class LatestStep:
    def __init__(self, step: Step, shrinker: Shrinker, query: str) -> None:
        self._step, self._tokenizer, self._query = step, shrinker.tokenizer, query
        self._calls = {call.id: call for tracked in step for call in tracked.message.calls}
        self._emptied = [self._empty(tracked) for tracked in step]
        self.least, self.wanted = cost(self._tokenizer, self._emptied), shrinker.cost(step)

    def fit(self, tokens: int) -> list[TrackedMessage]:
        floors = [cost(self._tokenizer, [tracked]) for tracked in self._emptied]
        sizes = [cost(self._tokenizer, [tracked], tokens) for tracked in self._step]
        wants = [max(0, size - floor) for size, floor in zip(sizes, floors, strict=True)]
        shares = fair_shares(tokens - sum(floors), wants)
        return [
            tracked if share >= want else self._excerpt(tracked, floor + share)
            for tracked, floor, want, share in zip(self._step, floors, wants, shares, strict=True)
        ]

    def _empty(self, tracked: TrackedMessage) -> TrackedMessage:
        least = tracked.message.with_results(lambda result: results.least(result.text, self._tokenizer))
        return tracked.changed(least, "shortened", "no room for this tool result", "no_room")

    def _excerpt(self, tracked: TrackedMessage, tokens: int) -> TrackedMessage:
        message, tokenizer = tracked.message, self._tokenizer
        frame = cost(tokenizer, [tracked._replace(message=message.with_results(lambda _: ""))])
        sizes = [count_up_to(tokenizer, result.text, tokens) for result in message.results]
        shares = iter(fair_shares(tokens - frame - 1, sizes))
        short = message.with_results(
            lambda result: results.excerpt(
                tokenizer,
                result.text,
                next(shares),
                self._asked(self._calls[result.call_id]),
                message.documents,
            )
        )
        excerpted = tracked.changed(short, "shortened", "excerpted for the query", "no_room")
        return excerpted if cost(tokenizer, [excerpted]) <= tokens else self._empty(tracked)

    def _asked(self, call: ToolCall) -> str:
        """The words of the call often say better than the user's what was wanted."""
        arguments = shorten_json.parse(call.arguments)
        values = arguments.values() if isinstance(arguments, dict) else ()
        return " ".join([self._query, *(value for value in values if isinstance(value, str))])
