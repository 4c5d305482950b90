"""What is content and what is not: all that `clean=True` leaves out, and how much of a text that is."""

import re
from collections.abc import Sequence

from budget_plugins.structure import html, markdown, notebook
from budget_plugins.structure.blocks import Block
from budget_plugins.structure.cleaning import Cleaned, Writer, base64_runs, without
from budget_plugins.structure.elements import BLOCKS, UNSEEN
from budget_plugins.structure.front_matter import read_front_matter
from budget_plugins.structure.pages import running_lines_in

_INLINE_TAGS = (
    "a|abbr|b|big|br|button|cite|code|col|colgroup|em|font|i|iframe|img|input|ins|kbd|label|link|mark"
)
_INLINE_TAGS += "|meta|picture|samp|small|source|span|strong|sub|tt|u|var|video|wbr"
_ATTRIBUTES = r"(?:\s(?:[^<>\"{]++|\"[^\"]{0,4000}+\"|\{[^<\n]{0,400}?\}++)*+)?/?>"
_HTML_TAG = rf"</?(?i:{'|'.join(sorted(BLOCKS))}|{_INLINE_TAGS}){_ATTRIBUTES}"
_WHOLE_ELEMENTS = "|".join(sorted({*UNSEEN - {"title"}, "table", "sup", "del", "s", "strike"}))
_MARKUP_IN_MARKDOWN = re.compile(
    r"(?P<literal>\\.|(?P<ticks>`++)(?:[^`\n]++|\n(?!\n)|(?!(?P=ticks)(?!`))`++){0,40}+(?P=ticks))"
    rf"|<(?P<element>(?i:{_WHOLE_ELEMENTS})){_ATTRIBUTES}|(?P<comment><!--|\{{/\*)|(?P<tag>{_HTML_TAG})"
    # A component. In running text, `List<String>` is none.
    rf"|</[A-Z][\w.]*+>|(?<![\w])<[A-Z][a-z][\w.]*+(?:(?=[\s/]){_ATTRIBUTES}|>(?=[ \t\r]*+\n))"
    r"|(?<=\n)<[A-Z][a-z][\w.]*+>"
)
_MARKUP = re.compile(rf"<(script|style|svg)\b(?s:.*?)(?:</\1>|\Z)|{_HTML_TAG}")
_SAMPLES, _SAMPLE_LENGTH = 16, 1500  # places to look for base64, and the least distance between them
_MARKUP_SAMPLE = 100_000
_BASE64_HINT = re.compile(r"[A-Za-z0-9+/]{60}")


def clean(text: str, format: str | None, running_lines: Sequence[tuple[int, int]] = ()) -> Cleaned:
    """The content of a text. `running_lines` are its header and footer, if it is one page of several."""
    if format in (None, "text", "markdown"):
        running_lines = [*running_lines, *running_lines_in(text)]
    first = without(text, [*running_lines, *base64_runs(text)])
    second = None
    if format == "html" and html.has_markup(text):
        second = html.clean(first.text)
    elif format == "notebook":
        second = notebook.clean(first.text)
    elif format == "markdown":
        second = _clean_markdown(first.text)
    if second is None:
        return first
    return second if len(first.text) == len(text) else second.through(first)


def debris_in(text: str, format: str | None) -> str | None:
    """`base64` or `markup`, if most of the text's tokens are that. A long text is judged by samples."""
    step = max(len(text) // _SAMPLES, _SAMPLE_LENGTH)
    starts = range(0, len(text), step)
    if any(_BASE64_HINT.search(text, start + 150, start + 300) for start in starts):
        encoded = sum(end - start for start, end in base64_runs(text))
        if 2 * encoded > len(text) - encoded:  # a character of base64 costs at least twice the tokens
            return "base64"
    if format in (None, "text", "markdown", "html") and text.find("</", 0, _MARKUP_SAMPLE) >= 0:
        if format != "html" and not html.has_markup(text):
            return None
        sample = text[:_MARKUP_SAMPLE]
        markup = sum(len(tag[0]) for tag in _MARKUP.finditer(sample))
        if 1.5 * markup > len(sample) - markup and (format == "html" or "```" not in sample):
            return "markup"
    return None


def _clean_markdown(text: str) -> Cleaned:
    """Markdown without its HTML and components. Code, and front matter, stay as they are."""
    writer, position = Writer(text), read_front_matter(text)[1]
    if "<" not in text and "&" not in text and "{/*" not in text:
        return without(text, ())
    writer.keep(0, position)
    for block in markdown.read(text, position):
        if block.kind in ("code", "math") and block.start >= position and not _is_indented_html(text, block):
            _write_prose(writer, position, block.start)
            writer.keep(block.start, position := block.end)
    _write_prose(writer, position, len(text))
    return writer.finished()


def _is_indented_html(text: str, block: Block) -> bool:
    """CommonMark takes tags for code where they are indented inside another tag."""
    follows_a_tag = text[max(0, block.start - 80) : block.start].rstrip().endswith(">")
    return follows_a_tag and text.startswith("<", block.start) and text.endswith(">", 0, block.end)


def _write_prose(writer: Writer, position: int, end: int) -> None:
    text, unclosed = writer.source, set[str]()
    while found := _MARKUP_IN_MARKDOWN.search(text, position, end):
        writer.keep_decoded(position, found.start(), needs_semicolon=True)
        start, position = found.span()
        name = (found["element"] or "").lower()
        closing = f"</{name}>" if name else {"<!--": "-->", "{/*": "*/}"}.get(found["comment"])
        if closing and closing not in unclosed and (close := _find_in_any_case(closing, text, position, end)):
            position = close.end()
            if name == "table":
                position = html.table_end(text, start, end) or position
                writer.add("\n\n")
                writer.keep_cleaned(html.clean(text, start, position))
                writer.add("\n\n")
            elif name:  # of a comment, nothing is kept
                writer.keep_cleaned(html.clean(text, start, position))
        elif closing or found["literal"]:
            unclosed.add(closing or "")
            writer.keep(start, position)
        elif found["tag"]:
            writer.add(_in_place_of(found["tag"], writer.ends_a_line()))
    writer.keep_decoded(position, end, needs_semicolon=True)


def _find_in_any_case(words: str, text: str, start: int, end: int) -> re.Match[str] | None:
    return re.compile(re.escape(words), re.IGNORECASE).search(text, start, end)


def _in_place_of(tag: str, opens_a_line: bool) -> str:
    """What keeps a tag's effect in Markdown, or at least keeps the words on its two sides apart."""
    name = re.split(r"[\s/>]", tag.lstrip("</"), maxsplit=1)[0].lower()
    if name == "pre":
        return ("" if opens_a_line else "\n") + "```\n"
    if re.fullmatch("h[1-6]", name) and opens_a_line and tag[1] != "/":
        return "#" * int(name[1]) + " "
    return " " if (name == "br" or name in BLOCKS) and not opens_a_line else ""
