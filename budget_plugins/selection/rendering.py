"""Rendering passages under a header template."""

import re
from collections.abc import Iterable
from dataclasses import replace

from budget_plugins.core.metadata import plain, section_of, value_of
from budget_plugins.core.passage import GAP, Passage, page_label
from budget_plugins.core.template import Template
from budget_plugins.selection.draft import Chosen
from budget_plugins.selection.escaping import Escaper

_LONGEST_VALUE = 200  # characters of one metadata value in a header


class PassageRenderer:
    """`{id}` is the passage's number. With no template, the header is `[1] title | section | page 7`."""

    def __init__(self, template: str | None, separator: str = "", tags: Iterable[str] = ()) -> None:
        self._is_default = template is None
        self._template = Template("[{id}]{label}\n{text}" if template is None else template)
        # Bare text has no headers to forge, so its separator is only a separator.
        self.escaper = Escaper(self._template, "" if template == "{text}" else separator, tags)

    def __call__(self, item: Chosen, number: int) -> str:
        passage = item.passage
        if self._template.pattern == "{text}":
            return self.escaper.text(passage.render())
        values = {**passage.metadata, "id": number}
        if plain(values.get("source")) is None:
            values["source"] = passage.source
        shown = {key: self._value(values[key]) for key in self._template.fields if key in values}
        if self._is_default:
            shown["label"] = (label := _label(_as_shown(item))) and f" {self._value(label)}"
        owner = f"passage {passage.id or passage.source or item.position!r}"
        before, after = self._template.frame(shown, owner)
        # A splitter with the same template has already put this header on.
        header, footer = passage.header.removeprefix(before), passage.footer.removesuffix(after)
        return before + self.escaper.text(header + passage.text + footer) + after

    def _value(self, value: object) -> object:
        value = plain(value)
        if value is None or isinstance(value, int | float):
            return value
        text = str(value)
        return self.escaper.value(text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…")


def section_label(passage: Passage) -> str:
    """A chunk of several sections is labelled "A | B". An excerpt of it names only those that it has."""
    section = section_of(passage.metadata)
    if " | " not in section or " > " in section:
        return section
    present = [title for title in section.split(" | ") if _has_title(passage.text, title.rstrip("…"))]
    return " | ".join(present) if present or GAP in passage.render() else section


def _has_title(text: str, title: str) -> bool:
    return bool(title and re.search(rf"(?<!\w){re.escape(title)}(?!\w)", text))


def _as_shown(item: Chosen) -> Passage:
    """Without what its node keeps from the LLM. A template that names such a key still shows it."""
    passage = item.passage
    if not item.hidden_keys:
        return passage
    shown = {key: value for key, value in passage.metadata.items() if key not in item.hidden_keys}
    shows_source = any(str(value) == passage.source for value in shown.values())
    return replace(passage, metadata=shown, source=passage.source if shows_source else None)


def _label(passage: Passage) -> str:
    parts = [value_of(passage.metadata, "title") or passage.source, section_label(passage)]
    page = page_label(passage.metadata)
    if page and not re.search(rf"page\w*\W+{re.escape(page)}(?!\w)", passage.header, re.IGNORECASE):
        parts.append(f"page {page}")
    return " | ".join(dict.fromkeys(str(part) for part in parts if part and str(part) not in passage.header))
