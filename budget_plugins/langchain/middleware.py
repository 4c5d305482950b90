"""Agent middleware that keeps every model request within a budget."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.runnables import ensure_config

from budget_plugins.chat.tools import Tool
from budget_plugins.core.budget import Budget, check_budget
from budget_plugins.core.calls import Steps, arun, run
from budget_plugins.langchain.callbacks import announcement
from budget_plugins.langchain.messages import CODEC, to_messages, to_schemas
from budget_plugins.packing.engine import pack
from budget_plugins.packing.options import PackerOptions, check_packer_options
from budget_plugins.packing.request import Request


@dataclass(eq=False)
class BudgetMiddleware(PackerOptions, AgentMiddleware[Any, Any, Any]):
    """Fits each request and leaves the agent's state alone. List it last, so that it sees the final request.

    Args:
        budget: A `Budget`, or a function from the `ModelRequest` to one.
            `configurable["token_budget"]` overrides it.
        report_text: Add the messages to the `budget_report` event.

    It also takes the `sections` and `history_policies` of `Packer`.
    """

    budget: Budget | Callable[[ModelRequest[Any]], Budget]
    report_text: bool = False

    def __post_init__(self) -> None:
        if not callable(self.budget):
            check_budget(self.budget)
        check_packer_options(self)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(run(self._fitted(request)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await arun(self._fitted(request)))

    def _fitted(self, request: ModelRequest[Any]) -> Steps[ModelRequest[Any]]:
        config = ensure_config()
        budget = config.get("configurable", {}).get("token_budget") or self.budget
        tools = [*to_schemas(request.tools), *_response_schemas(request.response_format)]
        system, history = request.system_message, to_messages(request.messages)
        wanted = Request(system=system, history=history, tools=tools, codec=CODEC)
        prompt = yield from pack(self, budget(request) if callable(budget) else budget, wanted)
        text = prompt.as_dicts() if self.report_text else None
        yield announcement(config.get("callbacks"), prompt.packed.report, text)
        return request.override(messages=prompt.packed.messages[bool(system) :])


def _response_schemas(response_format: Any) -> list[Tool]:
    """A response format reaches the model as a tool or as a schema, at much the same cost."""
    if response_format is None:
        return []
    if isinstance(response_format, ProviderStrategy):
        specs = [response_format.schema_spec]
    else:
        specs = ToolStrategy(getattr(response_format, "schema", response_format)).schema_specs
    return [
        {"name": spec.name, "description": spec.description, "parameters": spec.json_schema} for spec in specs
    ]
