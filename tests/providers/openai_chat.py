"""OpenAI's chat completions, which vLLM and llama.cpp also speak."""

import json

from tests.providers.exchange import Refusal, halves


class ChatCompletions:
    def __init__(self, new_id):
        self._new_id = new_id

    def read(self, body, headers):
        """Check a request, and return the messages that the model reads."""
        waiting = []
        for message in body["messages"]:
            if message["role"] != "tool":
                _require_answered(waiting)
                waiting = [call["id"] for call in message.get("tool_calls") or ()]
            elif message.get("tool_call_id") in waiting:
                waiting.remove(message["tool_call_id"])
            else:
                raise Refusal(
                    "pairing",
                    "Invalid parameter: messages with role 'tool' must be a response to a preceeding "
                    "message with 'tool_calls'.",
                )
        _require_answered(waiting)
        if body.get("tools") == []:
            raise Refusal("shape", "Invalid 'tools': empty array.", code="empty_array")
        return body["messages"]

    def check_size(self, body, tokens, window, vendor):
        output = body.get("max_completion_tokens") or body.get("max_tokens") or 0
        opening = f"This model's maximum context length is {window} tokens. However,"
        if vendor == "llama.cpp":  # it shortens the reply instead of refusing for its sake
            if tokens >= window:
                message = (
                    f"request ({tokens} tokens) exceeds the available context size ({window} tokens), "
                    "try increasing it"
                )
                figures = {"n_prompt_tokens": tokens, "n_ctx": window}
                raise Refusal("overflow", message, code=400, type="exceed_context_size_error", **figures)
        elif tokens + output <= window:
            return
        elif vendor == "vllm":  # it stops counting at the first token that is too many
            message = (
                f"{opening} you requested {output} output tokens and your prompt contains at least "
                f"{window - output + 1} input tokens, for a total of at least {window + 1} tokens."
            )
            raise Refusal("overflow", message, code=400, type="BadRequestError")
        else:
            message = f"{opening} your messages resulted in {tokens} tokens."
            if tokens <= window:
                message = (
                    f"{opening} you requested {tokens + output} tokens ({tokens} in the messages, "
                    f"{output} in the completion)."
                )
            raise Refusal("overflow", message, code="context_length_exceeded", param="messages")

    def error(self, refusal):
        defaults = {"type": "invalid_request_error", "param": None, "code": None}
        return {"error": {"message": refusal.message, **defaults, **refusal.fields}}

    def respond(self, body, reply, usage):
        message = {"role": "assistant", "content": reply.text or None}
        for name, arguments in reply.calls:
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"id": self._new_id("call"), "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        ending = "tool_calls" if reply.calls else "stop"
        return {
            "id": self._new_id("chatcmpl"),
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": {
                "prompt_tokens": usage.input_tokens,
                "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
                "completion_tokens": usage.output_tokens,
                "total_tokens": usage.input_tokens + usage.output_tokens,
            },
        }

    def events(self, body, response):
        (choice,) = response["choices"]
        deltas = [{"content": piece} for piece in halves(choice["message"]["content"] or "")]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            opened = {**call, "index": index, "function": {**call["function"], "arguments": ""}}
            pieces = halves(call["function"]["arguments"])
            parts = [opened, *({"index": index, "function": {"arguments": piece}} for piece in pieces)]
            deltas += [{"tool_calls": [part]} for part in parts]
        deltas[0]["role"] = "assistant"
        chunk = {**response, "object": "chat.completion.chunk", "usage": None}
        for delta in [*deltas, {}]:
            ending = None if delta else choice["finish_reason"]
            yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}
        if (body.get("stream_options") or {}).get("include_usage"):
            yield {**chunk, "choices": [], "usage": response["usage"]}
        yield "[DONE]"


def _require_answered(waiting):
    if waiting:
        raise Refusal(
            "pairing",
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            "'tool_call_id'. The following tool_call_ids did not have response messages: "
            + ", ".join(waiting),
        )
