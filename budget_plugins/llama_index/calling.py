"""Calling a LlamaIndex model through an `Exchange`, which retries a refusal and learns from the reply."""

from collections.abc import Callable, Mapping
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, ChatResponse, TextBlock

from budget_plugins.core.calls import Call, Steps
from budget_plugins.llama_index.events import announce
from budget_plugins.packing.engine import Prompt
from budget_plugins.packing.exchange import Exchange
from budget_plugins.packing.streaming import Streaming

_CACHED = (
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)  # Anthropic and Bedrock count these apart


def call_model(
    exchange: Exchange, ask: Callable[[Prompt], Call], *, streams: bool, report_text: bool
) -> Steps[Any]:
    """The model's response, or its stream of them."""

    def record(response: Any) -> None:
        if response is not None:
            reply = response.message if isinstance(response, ChatResponse) else ChatMessage(response.text)
            tokens, is_complete = _input_tokens(response)
            exchange.record(reply, tokens, may_loosen=is_complete)

    def call(prompt: Prompt) -> Steps[Any]:
        announce(prompt.packed.report, prompt.as_dicts() if report_text else None)
        if streams:  # each response of a stream holds all before it
            return (yield Streaming(_has_output, lambda _, latest: latest, record).started(ask(prompt)))
        record(response := (yield ask(prompt)))
        return response

    return (yield from exchange.send(call))


def _has_output(response: Any) -> bool:
    blocks = response.message.blocks if isinstance(response, ChatResponse) else ()
    has_more_than_text = any(not isinstance(block, TextBlock) for block in blocks)
    return bool(response.delta or has_more_than_text or response.additional_kwargs.get("thinking_delta"))


def _input_tokens(response: Any) -> tuple[int | None, bool]:
    """Each integration reports them elsewhere. Anthropic's stream leaves out the cached ones."""
    extra = response.additional_kwargs
    in_stream = _field(_field(_field(response, "message"), "additional_kwargs"), "usage")
    for usage in (extra, extra.get("usage"), _field(response.raw, "usage"), in_stream):
        tokens = _field(usage, "prompt_tokens") or _field(usage, "input_tokens")
        if isinstance(tokens, int) and tokens > 0:
            return tokens + sum(_field(usage, name) or 0 for name in _CACHED), usage is not in_stream
    return None, False


def _field(owner: Any, name: str) -> Any:
    return owner.get(name) if isinstance(owner, Mapping) else getattr(owner, name, None)
