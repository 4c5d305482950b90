"""Anthropic's Messages API.

The prefix check follows https://platform.claude.com/docs/en/build-with-claude/preserved-thinking.
"""

import base64
import hashlib
import itertools
import json
from typing import NamedTuple

from tests.providers.exchange import Refusal, halves

BINDING_BETA = "thinking-binding-controls-2026-08-01"
_CHECKS_PREFIX = ("fable-5-1", "fable-5-2", "-5-5", "-5-6")
_THINKING = ("thinking", "redacted_thinking")


class Signed(NamedTuple):
    """What a signature vouches for."""

    thinking: str | None
    prefix: str
    previous: str | None  # the signature of the thinking block before it


class Messages:
    def __init__(self, new_id):
        self._new_id = new_id
        self._signed = {}

    def read(self, body, headers):
        """Check a request, and return the messages that the model reads."""
        thinking = body.get("thinking") or {}
        if "block_binding" in thinking and BINDING_BETA not in headers.get("anthropic-beta", ""):
            message = f"thinking.{thinking['type']}.block_binding: Extra inputs are not permitted"
            raise Refusal("shape", message)
        messages = _messages(body)
        _check_shape(messages)
        _check_pairing(messages)
        _check_server_tools(messages)
        if thinking.get("type") == "enabled":
            _check_loop_opens_with_thinking(messages)
        return self._with_valid_thinking(body, messages)

    def _with_valid_thinking(self, body, messages):
        checks_prefix = any(name in body["model"] for name in _CHECKS_PREFIX)
        binding = (body.get("thinking") or {}).get("block_binding") or {}
        previous, dropped = None, []
        for index, message in enumerate(messages):
            for position, block in enumerate(message["content"]):
                if block["type"] not in _THINKING:
                    continue
                invalid = f"messages.{index}.content.{position}: Invalid `signature` in `thinking` block"
                signed = self._signed.get(_signature(block))
                if signed is None or signed.thinking != block.get("thinking"):
                    raise Refusal("reasoning", invalid)
                if checks_prefix and (
                    dropped
                    or previous not in (None, signed.previous)
                    or signed.prefix != _prefix(body, messages[:index])
                ):
                    if binding.get("prefix_mismatch_behavior") != "drop_block":
                        raise Refusal(
                            "prefix",
                            f"{invalid}. The block is bound to a different conversation. Remove the block, "
                            'or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".',
                        )
                    dropped.append(block)
                previous = _signature(block)
        return [{**m, "content": [b for b in m["content"] if b not in dropped]} for m in messages]

    def check_size(self, body, tokens, window, vendor):
        if tokens > window:
            raise Refusal("overflow", f"prompt is too long: {tokens} tokens > {window} maximum")
        if tokens + body["max_tokens"] > window:
            figures = f"{tokens} + {body['max_tokens']} > {window}"
            raise Refusal("overflow", f"input length and `max_tokens` exceed context limit: {figures}")

    def error(self, refusal):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": refusal.message}}

    def respond(self, body, reply, usage):
        content, before = [], self._with_valid_thinking(body, _messages(body))
        if reply.compaction is not None:
            content.append({"type": "compaction", "content": reply.compaction})
            before = []
        if reply.thought is not None and (body.get("thinking") or {}).get("type", "disabled") != "disabled":
            content.append(self._sign(body, before, reply))
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        for name, arguments in reply.calls:
            content.append(
                {"type": "tool_use", "id": self._new_id("toolu"), "name": name, "input": arguments}
            )
        return {
            "id": self._new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if reply.calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.input_tokens - usage.cached_tokens,
                "cache_read_input_tokens": usage.cached_tokens,
                "cache_creation_input_tokens": 0,
                "output_tokens": usage.output_tokens,
            },
        }

    def _sign(self, body, before, reply):
        signature = base64.b64encode(hashlib.shake_128(self._new_id("sig").encode()).digest(300)).decode()
        block = {"type": "thinking", "thinking": reply.thought, "signature": signature}
        if reply.redacted:
            block = {"type": "redacted_thinking", "data": signature}
        earlier = [_signature(b) for message in before for b in message["content"] if b["type"] in _THINKING]
        previous = earlier[-1] if earlier else None
        self._signed[signature] = Signed(block.get("thinking"), _prefix(body, before), previous)
        return block

    def events(self, body, response):
        yield {"type": "message_start", "message": {**response, "content": [], "stop_reason": None}}
        for index, block in enumerate(response["content"]):
            empty, deltas = _streamed(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": response["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": response["usage"]}
        yield {"type": "message_stop"}


def _streamed(block):
    """The fields of a block that start empty, and the deltas that fill them."""
    kind = block["type"]
    if kind == "tool_use":
        pieces = halves(json.dumps(block["input"]))
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    if kind == "compaction":
        return {"content": None}, [{"type": "compaction_delta", "content": block["content"]}]
    keys = [key for key in ("text", "thinking", "signature") if key in block]
    return dict.fromkeys(keys, ""), [{"type": f"{key}_delta", key: block[key]} for key in keys]


def _signature(block):
    return block.get("signature") or block.get("data")


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _messages(body):
    """The messages from the latest compaction on, with neighbours of one role joined, as the API does."""
    messages = []
    for role, neighbours in itertools.groupby(body["messages"], key=lambda message: message["role"]):
        content = [block for message in neighbours for block in _blocks(message["content"])]
        if any(block["type"] == "compaction" and block.get("content") for block in content):
            messages.clear()
        messages.append({"role": role, "content": content})
    return messages


def _prefix(body, messages):
    """A digest of all that a thinking block is bound to."""

    def plain(blocks):
        kept = (block for block in blocks if block.get("type") not in _THINKING)
        return [{key: value for key, value in block.items() if key != "cache_control"} for block in kept]

    tools = plain(tool for tool in body.get("tools", ()) if not tool.get("defer_loading"))
    tools.sort(key=lambda tool: tool["name"])
    said = [(message["role"], plain(message["content"])) for message in messages]
    bound = [plain(_blocks(body.get("system") or [])), tools, said]
    return hashlib.sha256(json.dumps(bound, sort_keys=True).encode()).hexdigest()


def _check_shape(messages):
    if not messages:
        raise Refusal("shape", "messages: at least one message is required")
    for index, message in enumerate(messages):
        if not message["content"]:
            raise Refusal("shape", f"messages.{index}: all messages must have non-empty content")
        if any(block["type"] == "text" and not block["text"].strip() for block in message["content"]):
            raise Refusal("shape", "messages: text content blocks must contain non-whitespace text")
    opening = messages[0]
    if opening["role"] != "user" and all(block["type"] != "compaction" for block in opening["content"]):
        raise Refusal("shape", 'messages: first message must use the "user" role')


def _check_pairing(messages):
    waiting = []
    for index, message in enumerate([*messages, {"content": []}]):
        for position, block in enumerate(message["content"]):
            if block["type"] != "tool_result":
                if waiting:  # results come before anything else
                    break
            elif block["tool_use_id"] in waiting:
                waiting.remove(block["tool_use_id"])
            else:
                raise Refusal(
                    "pairing",
                    f"messages.{index}.content.{position}: unexpected `tool_use_id` found in `tool_result` "
                    f"blocks: {block['tool_use_id']}. Each `tool_result` block must have a corresponding "
                    "`tool_use` block in the previous message.",
                )
        if waiting:
            raise Refusal(
                "pairing",
                f"messages.{index - 1}: `tool_use` ids were found without `tool_result` blocks immediately "
                f"after: {', '.join(waiting)}. Each `tool_use` block must have a corresponding `tool_result` "
                "block in the next message.",
            )
        waiting = [block["id"] for block in message["content"] if block["type"] == "tool_use"]


def _check_server_tools(messages):
    """A server tool's call has its result before the turn ends, though perhaps in a later message."""
    waiting = {}
    for index, message in enumerate(messages):
        for block in message["content"]:
            if block["type"] in ("server_tool_use", "mcp_tool_use"):
                waiting[block["id"]] = (
                    f"messages.{index}: `{block['name']}` tool use with id `{block['id']}` was found "
                    f"without a corresponding `{block['name']}_tool_result` block"
                )
            elif block["type"].endswith("_tool_result") and not waiting.pop(block["tool_use_id"], None):
                found = f"unexpected `tool_use_id` found in `{block['type']}` blocks: {block['tool_use_id']}"
                raise Refusal("pairing", f"messages.{index}: {found}")
            elif waiting and message["role"] == "user" and block["type"] != "tool_result":
                raise Refusal("pairing", next(iter(waiting.values())))


def _check_loop_opens_with_thinking(messages):
    first_step = len(messages)
    while first_step > 1 and messages[first_step - 1]["content"][0]["type"] == "tool_result":
        first_step -= 2
    if first_step == len(messages):
        return
    found = next(b["type"] for b in messages[first_step]["content"] if b["type"] != "compaction")
    if found not in _THINKING:
        raise Refusal(
            "reasoning",
            f"messages.{first_step}.content.0.type: Expected `thinking` or `redacted_thinking`, but found "
            f"`{found}`. When `thinking` is enabled, a final `assistant` message must start with a thinking "
            "block (preceeding the lastmost set of `tool_use` and `tool_result` blocks).",
        )
