"""Templates that put metadata around a passage's text. Values are inserted once and never parsed."""

import string
from collections.abc import Mapping
from numbers import Real
from typing import Any

from budget_plugins.core.checks import check_text
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.metadata import plain

_MAY_BE_ABSENT = ("id", "section", "source")


class Template:
    """`{text}` once, and any metadata keys. `{key?}` is empty where the key is missing."""

    def __init__(self, pattern: str) -> None:
        self.pattern = check_text("template", pattern)
        try:
            parsed = list(string.Formatter().parse(pattern))
        except ValueError as error:
            raise InvalidInputError(
                f"template {pattern!r}: {error}; write {{{{ for a literal brace."
            ) from None
        self.parts = [(literal, name, spec or "") for literal, name, spec, _ in parsed]
        names = [name for _, name, _ in self.parts if name is not None]
        if names.count("text") != 1 or "" in names:
            raise InvalidInputError(
                f"template {pattern!r} must hold {{text}} exactly once, and no empty {{}}."
            )
        self.fields = tuple(dict.fromkeys(name.removesuffix("?") for name in names if name != "text"))

    def frame(self, values: Mapping[str, Any], owner: str) -> tuple[str, str]:
        """Return what stands before and after the text. `owner` names the document in errors."""
        sides: list[list[str]] = [[]]
        for literal, name, spec in self.parts:
            sides[-1].append(literal)
            if name == "text":
                sides.append([])
            elif name is not None:
                sides[-1].append(_value(values, name, spec, owner))
        return "".join(sides[0]), "".join(sides[1])


def _value(values: Mapping[str, Any], name: str, spec: str, owner: str) -> str:
    key = name.removesuffix("?")
    if key not in values and name == key and key not in _MAY_BE_ABSENT:
        raise InvalidInputError(
            f"The template names {{{key}}}, which {owner} lacks. Add it to the metadata, "
            f"or write {{{key}?}} to leave it empty."
        )
    value = values.get(key)
    if not isinstance(value, Real) or plain(value) is None:  # a float32 prints better as it is
        value = plain(value)
    try:
        return "" if value is None else format(value, spec)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(
            f"The template cannot format {{{key}:{spec}}} for {owner}: {error}."
        ) from None
