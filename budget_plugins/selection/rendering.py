"""Rendering passages under a header template, so that no document can pass for a header."""

import re
from collections.abc import Iterable

from budget_plugins.core.passage import Passage
from budget_plugins.core.template import Template
from budget_plugins.selection.draft import Chosen

_LONGEST_VALUE = 200  # characters of one metadata value in a header
_LINE_START = r"(?:^|(?<=[\r\x0b\x0c\x85\u2028\u2029]))[^\S\n]{0,40}+[\u200b-\u200f\u2060\ufeff]{0,40}+"


class PassageRenderer:
    """`{id}` is the passage's number. With no template, the header is `[1] title | section`.

    A line of a document that begins as a header does gets a backslash, and the `<` of a tag that the
    template uses becomes `&lt;`. The passage itself stays verbatim.
    """

    def __init__(self, template: str | None, enclosing_tags: Iterable[str] = ()) -> None:
        self._is_default = template is None
        self._template = Template("[{id}]{label}\n{text}" if template is None else template)
        literals = "\0".join(literal for literal, _, _ in self._template.parts)
        tags = sorted({*re.findall(r"</?([A-Za-z][\w:-]*)", literals), *enclosing_tags})
        self._has_attributes = '="' in literals
        self._tags = (
            re.compile(rf"<(?=\s{{0,9}}/?\s{{0,9}}(?:{'|'.join(tags)})\b)", re.IGNORECASE) if tags else None
        )
        openings = "|".join(_line_openings(self._template))
        self._openings = re.compile(f"{_LINE_START}(?={openings})", re.MULTILINE) if openings else None

    def __call__(self, item: Chosen, number: int) -> str:
        passage = item.passage
        if self._template.pattern == "{text}":
            return self.escape(passage.render())
        values = {"source": passage.source, **passage.metadata, "id": number}
        if self._is_default:
            values["label"] = _label(passage)
        shown = {key: self._value(values[key]) for key in self._template.fields if key in values}
        before, after = self._template.frame(
            shown, f"passage {passage.id or passage.source or item.position!r}"
        )
        # A splitter with the same template has already put this header on.
        header, footer = passage.header.removeprefix(before), passage.footer.removesuffix(after)
        return before + self.escape(header + passage.text + footer) + after

    def escape(self, text: str) -> str:
        text = self._tags.sub("&lt;", text) if self._tags else text
        return self._openings.sub(r"\g<0>\\", text) if self._openings else text

    def _value(self, value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        text = re.sub(r"\s+", " ", str(value))
        text = text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"
        text = text.replace('"', "&quot;") if self._has_attributes else text
        return self._tags.sub("&lt;", text) if self._tags else text


def _label(passage: Passage) -> str:
    parts = [passage.metadata.get("title") or passage.source, passage.metadata.get("section")]
    new = [str(part) for part in parts if part and str(part) not in passage.header]
    return " " + " | ".join(dict.fromkeys(new)) if new else ""


def _line_openings(template: Template) -> list[str]:
    """A pattern for the start of each of the template's own lines: up to its first free-form field."""
    outline = "".join(literal + {None: "", "id": "\1"}.get(name, "\0") for literal, name, _ in template.parts)
    starts = (line.partition("\0")[0].strip() for line in outline.splitlines())
    return [
        re.escape(start).replace("\1", r" ?\d+ ?") for start in starts if start and not start.startswith("<")
    ]
