"""Asking a user's language model for text."""

from typing import Any

from budget_plugins.core.calls import Steps, function_call, method_call
from budget_plugins.core.errors import InvalidInputError


def check_llm(name: str, model: object) -> None:
    if not (hasattr(model, "invoke") or hasattr(model, "complete") or callable(model)):
        raise InvalidInputError(
            f"{name} is of type {type(model).__name__}; pass a model of either framework, "
            "or a function from a prompt to its answer."
        )


def complete(model: Any, prompt: str) -> Steps[str]:
    if hasattr(model, "invoke"):
        # The tag keeps LangGraph from streaming this side call to the user as if it were the answer.
        reply = yield method_call(model, "invoke", "ainvoke", prompt, {"tags": ["nostream"]})
    elif hasattr(model, "complete"):
        reply = yield method_call(model, "complete", "acomplete", prompt)
    else:
        reply = yield function_call(model, prompt)
    text = getattr(reply, "text", reply)
    if not isinstance(text, str):
        raise InvalidInputError(f"The model returned a {type(reply).__name__}; it must return text.")
    return str(text)
