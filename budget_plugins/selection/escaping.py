"""Keeping a document from passing for a header or closing a delimiter. Only its rendering changes."""

import itertools
import re
from collections.abc import Iterable

from budget_plugins.core.template import Template

_UNSEEN = "\0-\x08\x0e-\x1b\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
_BREAKS = "\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029"
_PADDING = rf"(?:[^\S{_BREAKS}]|[{_UNSEEN}])*+"
# It opens with the break and not with a look behind, so that `re` skips from one line to the next.
_LINE_START = rf"[{_BREAKS}]{_PADDING}(?:[*_#>]{{1,6}}+{_PADDING})??"
_TAG = re.compile(r"</?([^\W\d][\w:-]*)")
_SPACES = re.compile(r"\s+")
_FIELD, _NUMBER = "\0", "\1"
_WIDE = {"[": r"[\[［]", "]": r"[\]］]", _NUMBER: rf"{_PADDING}\d+{_PADDING}", _FIELD: ".{0,200}?"}


class Escaper:
    """A line that begins as one of the template's own gets a backslash, and a known tag's `<` is `&lt;`.

    Known are the tags of the template and the separator, and `tags`: those that enclose the passages.
    """

    def __init__(self, template: Template, separator: str = "", tags: Iterable[str] = ()) -> None:
        outline = "".join(
            literal + {None: "", "id": _NUMBER, "text": "\n"}.get(name, _FIELD)
            for literal, name, _ in template.parts
        )
        names = sorted({*_TAG.findall(f"{outline} {separator}"), *tags})
        spelled = "|".join(f"[{_UNSEEN}]*+".join(map(re.escape, name)) for name in names)
        self._tags = re.compile(
            rf"<(?=[\s{_UNSEEN}]*+/?[\s{_UNSEEN}]*+(?:{spelled})\b)" if names else "(?!)", re.I
        )
        openings = "|".join(filter(None, map(_opening, f"{outline}\n{separator}".split("\n"))))
        self._openings = re.compile(f"{_LINE_START}(?={openings})", re.I) if openings else None
        after_text = next((b[0] for a, b in itertools.pairwise(template.parts) if a[1] == "text"), "")
        closer = next(iter(after_text.split()), "")
        self._closer = closer if len(closer) > 1 and not _TAG.match(closer) else None
        self._quotes = {
            ord(quote): name for quote, name in (('"', "&quot;"), ("'", "&apos;")) if f"={quote}" in outline
        }

    def text(self, text: str) -> str:
        text = self._tags.sub("&lt;", text) if "<" in text else text
        if self._closer:
            text = text.replace(self._closer, "\\".join(self._closer))
        return self._openings.sub(_with_backslash, f"\n{text}")[1:] if self._openings else text

    def value(self, value: str) -> str:
        """A metadata value, on one line."""
        return self.text(_SPACES.sub(" ", value).translate(self._quotes))


def enclosing_tags(before: str, after: str) -> set[str]:
    """The tags that open before a place in a prompt and close after it."""
    return {name for name in _TAG.findall(before) if f"</{name}" in after}


def _with_backslash(match: re.Match[str]) -> str:
    return f"{match[0]}\\"


def _opening(line: str) -> str:
    """A pattern for a line of the template: up to its first field, or if it starts with one, all of it."""
    line = line.strip()
    start = line.partition(_FIELD)[0].strip() or (line.rstrip(_FIELD) if _NUMBER in line else "")
    return "" if start.startswith("<") else "".join(_WIDE.get(c) or re.escape(c) for c in start)
