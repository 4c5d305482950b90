"""OpenAI's Responses API, with the whole conversation sent in each request."""

import json

from tests.providers.exchange import Refusal, halves
from tests.providers.openai_chat import ChatCompletions


class Responses:
    error = ChatCompletions.error

    def __init__(self, new_id):
        self._new_id = new_id
        self._item_after = {}  # by the id of each reasoning item that was given out
        self._reasoning_before = {}

    def read(self, body, headers):
        """Check a request, and return the items that the model reads."""
        items = body["input"]
        if isinstance(items, str):
            return [{"role": "user", "content": items}]
        self._check_reasoning(items)
        compactions = [index for index, item in enumerate(items) if item.get("type") == "compaction"]
        items = items[max(compactions, default=0) :]
        waiting = []
        for item in items:
            if item.get("type") == "function_call":
                waiting.append(item["call_id"])
            elif item.get("type") == "function_call_output":
                if item["call_id"] not in waiting:
                    message = f"No tool call found for function call output with call_id {item['call_id']}."
                    raise Refusal("pairing", message, param="input")
                waiting.remove(item["call_id"])
        if waiting:
            raise Refusal("pairing", f"No tool output found for function call {waiting[0]}.", param="input")
        return items

    def _check_reasoning(self, items):
        ids = [item.get("id") for item in items]
        for item, before, after in zip(items, [None, *ids], [*items[1:], {"role": "user"}], strict=False):
            label = f"Item '{item.get('id')}' of type '{item.get('type')}'"
            if item.get("type") == "reasoning":
                if item.get("encrypted_content") not in (None, _sealed(item["id"])):
                    message = f"The encrypted content for item {item['id']} could not be verified."
                    raise Refusal("reasoning", message, code="invalid_encrypted_content")
                # Some clients send the following item back without its id.
                is_output = after.get("type") == "function_call" or after.get("role") == "assistant"
                if not is_output or after.get("id") not in (None, self._item_after.get(item["id"])):
                    message = f"{label} was provided without its required following item."
                    raise Refusal("reasoning", message, param="input")
            elif (needed := self._reasoning_before.get(item.get("id"), before)) != before:
                message = f"{label} was provided without its required 'reasoning' item: '{needed}'."
                raise Refusal("reasoning", message, param="input")

    def check_size(self, body, tokens, window, vendor):
        if tokens > window:
            message = (
                "Your input exceeds the context window of this model. Please adjust your input and try again."
            )
            raise Refusal("overflow", message, code="context_length_exceeded", param="input")

    def respond(self, body, reply, usage):
        output = []
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            output.append(self._item("message", "msg", role="assistant", content=content, status="completed"))
        for name, arguments in reply.calls:
            call = {"call_id": self._new_id("call"), "name": name, "arguments": json.dumps(arguments)}
            output.append(self._item("function_call", "fc", **call, status="completed"))
        if reply.thought is not None:
            item = self._item("reasoning", "rs", summary=[{"type": "summary_text", "text": reply.thought}])
            self._item_after[item["id"]] = output[0]["id"]
            self._reasoning_before[output[0]["id"]] = item["id"]
            output.insert(0, {**item, "encrypted_content": _sealed(item["id"])})
        if reply.compaction is not None:
            output.insert(0, self._item("compaction", "cmp", encrypted_content=_sealed(reply.compaction)))
        return {
            "id": self._new_id("resp"),
            "object": "response",
            "created_at": 0,
            "model": body["model"],
            "status": "completed",
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input_tokens,
                "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
                "output_tokens": usage.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.input_tokens + usage.output_tokens,
            },
        }

    def _item(self, kind, prefix, **fields):
        return {"type": kind, "id": self._new_id(prefix), **fields}

    def events(self, body, response):
        events = [
            ("created", {"response": {**response, "status": "in_progress", "output": [], "usage": None}})
        ]
        for index, item in enumerate(response["output"]):
            events += [(name, {"output_index": index, **fields}) for name, fields in _item_events(item)]
        for number, (name, fields) in enumerate([*events, ("completed", {"response": response})]):
            yield {"type": f"response.{name}", "sequence_number": number, **fields}


def _item_events(item):
    empty = {"message": {"content": []}, "function_call": {"arguments": ""}, "reasoning": {"summary": []}}
    yield "output_item.added", {"item": item | empty.get(item["type"], {})}
    where = {"item_id": item["id"]}
    if item["type"] == "function_call":
        for piece in halves(item["arguments"]):
            yield "function_call_arguments.delta", {**where, "delta": piece}
        yield "function_call_arguments.done", {**where, "name": item["name"], "arguments": item["arguments"]}
    elif item["type"] == "message":
        yield from _part_events("content_part", "output_text", item["content"][0], content_index=0, **where)
    elif item["type"] == "reasoning":
        names = "reasoning_summary_part", "reasoning_summary_text"
        yield from _part_events(*names, item["summary"][0], summary_index=0, **where)
    yield "output_item.done", {"item": item}


def _part_events(part_name, text_name, part, **where):
    yield f"{part_name}.added", {**where, "part": {**part, "text": ""}}
    for piece in halves(part["text"]):
        yield f"{text_name}.delta", {**where, "delta": piece, "logprobs": []}
    yield f"{text_name}.done", {**where, "text": part["text"], "logprobs": []}
    yield f"{part_name}.done", {**where, "part": part}


def _sealed(text):
    """Long, like the real thing, so that counting it as text would show."""
    return "gAAAAA" + text.encode().hex() * 40
