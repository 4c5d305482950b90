"""Tool schemas. They stay the dicts that they came as, since we never edit one."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.limits import check_nesting

Tool: TypeAlias = Mapping[str, Any]


def check_tool(tool: object, where: str) -> Tool:
    if not isinstance(tool, Mapping) or not isinstance(tool.get("function", tool), Mapping):
        raise InvalidInputError(
            f"{where} is not a tool schema; pass a dict in OpenAI's or Anthropic's format."
        )
    check_nesting(tool, where)
    return tool


def name_of(tool: Tool) -> str:
    """Empty for a provider's built-in tool that has none."""
    return str(tool.get("function", tool.get("toolSpec", tool)).get("name") or "")


def forced_names(tool_choice: object) -> list[str]:
    """The names in a `tool_choice`, however it is spelled. A word such as `auto` names no tool."""
    if isinstance(tool_choice, Mapping):
        inner = [value for key, value in tool_choice.items() if key != "type"]
        return forced_names(inner)
    if isinstance(tool_choice, list | tuple):
        return [name for item in tool_choice for name in forced_names(item)]
    return [tool_choice] if isinstance(tool_choice, str) else []
