"""One conversation in each dialect. A step is a call with its result."""

import json

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock


def say(role, text):
    return {"role": role, "content": text}


def user(text):
    return say("user", text)


def answer(text):
    return say("assistant", text)


def step(name, arguments, result, call_id="1"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    text = result if isinstance(result, str) else json.dumps(result)
    return [say("assistant", None) | {"tool_calls": [call]}, say("tool", text) | {"tool_call_id": call_id}]


def legacy_step(name, arguments, result, call_id):
    call = {"function_call": {"name": name, "arguments": json.dumps(arguments)}}
    return [say("assistant", None) | call, say("function", result) | {"name": name}]


def responses_step(name, arguments, result, call_id):
    return [
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)},
        {"type": "function_call_output", "call_id": call_id, "output": result},
    ]


def anthropic_step(name, arguments, result, call_id="1"):
    return [
        say("assistant", [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}]),
        say("user", [{"type": "tool_result", "tool_use_id": call_id, "content": result}]),
    ]


def bedrock_step(name, arguments, result, call_id):
    return [
        say("assistant", [{"toolUse": {"toolUseId": call_id, "name": name, "input": arguments}}]),
        say("user", [{"toolResult": {"toolUseId": call_id, "content": [{"text": result}]}}]),
    ]


def gemini_step(name, arguments, result, call_id):
    return [
        {"role": "model", "parts": [{"functionCall": {"name": name, "args": arguments}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": name, "response": {"output": result}}}]},
    ]


def langchain_step(name, arguments, result, call_id):
    block = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
    call = AIMessage([block], tool_calls=[{"id": call_id, "name": name, "args": arguments}])
    return [call, ToolMessage(result, tool_call_id=call_id)]


def llama_index_step(name, arguments, result, call_id):
    block = ToolCallBlock(tool_call_id=call_id, tool_name=name, tool_kwargs=arguments)
    observed = ChatMessage(result, role="tool", additional_kwargs={"tool_call_id": call_id})
    return [ChatMessage(role="assistant", blocks=[block]), observed]


# How each says something, and how it takes a step.
DIALECTS = {
    "OpenAI": (say, step),
    "legacy": (say, legacy_step),
    "Responses": (lambda role, text: say(role, [{"type": "input_text", "text": text}]), responses_step),
    "Anthropic": (say, anthropic_step),
    "Bedrock": (lambda role, text: say(role, [{"text": text}]), bedrock_step),
    "Gemini": (
        lambda role, text: {"role": role.replace("assistant", "model"), "parts": [{"text": text}]},
        gemini_step,
    ),
    "LangChain": (lambda role, text: (HumanMessage if role == "user" else AIMessage)(text), langchain_step),
    "LlamaIndex": (lambda role, text: ChatMessage(text, role=role), llama_index_step),
}


def as_text(messages):
    """All that is sent, in any dialect."""
    return json.dumps(messages, ensure_ascii=False, default=lambda message: message.model_dump())
