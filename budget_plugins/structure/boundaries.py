"""Where text may be cut. Each finder looks only at the stretch that it is asked about.

A finder yields the positions in `(low, high]` at which a piece of text ends. It yields the last first,
and lazily, since that is usually the only one wanted.
"""

import itertools
import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import TypeAlias

Finder: TypeAlias = Callable[[str, int, int], Iterator[int]]

_NON_SPACE = re.compile(r"\S")
_LONE_CARRIAGE_RETURN = re.compile(r"\r(?!\n)")
_BLANK_LINE = re.compile(r"\n[^\S\n]*+\n")
_LINE_BREAK = re.compile("[\n\r\f\u2028\u2029]")
_WORD_BREAK = re.compile("[^\\S\u00a0\u202f]|(?<=[，、；：\u200b])")  # no-break spaces hold their words

_CLOSERS = "\"')\\]”’»“」』）】》*_"
# A leading character class lets `re` skip ahead quickly, which a leading group would not.
_SENTENCE_END = re.compile(
    "[.!?…؟۔।॥։።။។。！？｡]"
    rf"(?:(?<=[。！？｡])[。！？!?]*+[{_CLOSERS.replace('“', '')}]*+"
    rf"|[{_CLOSERS}]*+(?:\[\d{{1,3}}\])*+(?=\s)"
    r"|(?<=[\u3040-\u9fff][!?])(?![!?]))"
)
_THAI = re.compile("[\u0e01-\u0eff]")
# Thai and Lao end a sentence with a space, except around the repetition and abbreviation marks.
_THAI_SENTENCE_END = re.compile(r"[\u0e01-\u0eff](?<![ๆฯ])(?= +[\u0e01-\u0eff])(?! +[ๆฯ])")

_WORD_BEFORE = re.compile(r"(?:[^\W\d_]+\.)*[^\W_]+\Z")
_ABBREVIATIONS = frozenset(
    re.findall(
        r"\S+",
        "mr mrs ms dr prof sr sra jr st mt gen gov sen rep rev hon capt col lt sgt mme mlle vs cf approx "
        "dept ca bzw ggf vgl evtl inkl sog nr hr ул им рис डॉ श्री",
    )
)
_BEFORE_NUMBERS = frozenset(
    re.findall(
        r"\S+",
        "no nos fig figs eq eqs vol pp ch sec art abs ref tab al est jan feb mar apr jun jul aug sep sept "
        "oct nov dec",
    )
)
_COMPANY_FORMS = frozenset(("inc", "corp", "co", "ltd", "bros"))
_ALL_SHORT_FORMS = _ABBREVIATIONS | _BEFORE_NUMBERS | _COMPANY_FORMS
_BY_LENGTH = itertools.groupby(sorted(_ALL_SHORT_FORMS, key=len), len)
_NO_SHORT_FORM = "".join(rf"(?<!\b(?i:{'|'.join(forms)}))" for _, forms in _BY_LENGTH)
# Most ends, told in one step.
_PLAIN_END = re.compile(rf"(?:(?<= )|(?<=[a-z]{{3}}){_NO_SHORT_FORM})\.\s[A-Z\n]")
# After "U.S." or "plan B.", only such a word shows that a new sentence has begun.
_SENTENCE_OPENER = re.compile(
    r"\s{1,8}(?:The|Th(?:is|at|ese|ere|ey|en)|It|Its|He|She|We|You|But|However|In|If|When|What|Our)\b"
)
_ORDINAL_ARTICLE = re.compile(r"\b(?:am|im|vom|zu[mr]|de[mnrs]|das|die) \Z", re.IGNORECASE)  # "am 3. Mai"
_CASE_CONTEXT = 150


def skip_space(text: str, position: int, limit: int) -> int:
    found = _NON_SPACE.search(text, position, limit)
    return found.start() if found else limit


def trim_end(text: str, start: int, end: int) -> int:
    """Where `text[start:end]` ends without its trailing white space."""
    while end > start and text[end - 1].isspace():
        tail = max(start, end - 256)
        end = tail + len(text[tail:end].rstrip())
    return end


def with_plain_lines(text: str) -> str:
    """Text of the same length in which every line follows a line feed, or nothing."""
    return _LONE_CARRIAGE_RETURN.sub("\n", "\n" + text[1:] if text.startswith("\ufeff") else text)


def character_positions(text: str) -> Callable[[int], int]:
    """Turns a parser's positions in UTF-8 bytes into positions in characters."""
    if text.isascii():
        return lambda position: position
    import numpy as np

    octets = np.frombuffer(text.encode("utf-8", "surrogatepass"), "uint8")
    continuations = array("q", np.flatnonzero(octets & 0xC0 == 0x80).astype("int64").tobytes())
    return lambda position: position - bisect_left(continuations, position)


def paragraph_ends(text: str, low: int, high: int) -> Iterator[int]:
    line_feed = high + 1
    while (line_feed := text.rfind("\n", low + 1, line_feed)) >= 0:
        if _BLANK_LINE.match(text, line_feed):
            yield line_feed


def line_ends(text: str, low: int, high: int) -> Iterator[int]:
    return _starts_backwards(_LINE_BREAK.finditer(text, low + 1, high + 1), high)


def word_ends(text: str, low: int, high: int) -> Iterator[int]:
    return _starts_backwards(_WORD_BREAK.finditer(text, low + 1, high + 1), high)


def sentence_ends(text: str, low: int, high: int) -> Iterator[int]:
    stride = 160  # about a sentence; it doubles, so a long stretch costs few calls
    while high > low:
        near = max(low, high - stride)
        for match in reversed(_sentence_marks(text, near, high)):
            if near < match.end() <= high and _ends_sentence(text, match):
                yield match.end()
        high, stride = near, 2 * stride


def every_sentence_end(text: str, low: int, high: int) -> list[int]:
    """In order, and quicker than `sentence_ends` when all are wanted."""
    marks = _sentence_marks(text, low, high)
    return [match.end() for match in marks if low < match.end() <= high and _ends_sentence(text, match)]


def in_order(finder: Finder, text: str, low: int, high: int) -> list[int]:
    return list(finder(text, low, high))[::-1]


def sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The ranges of the sentences in `text[start:end]`. A paragraph's end also ends one."""
    for paragraph_end in (*in_order(paragraph_ends, text, start, end), end):
        for cut in (*every_sentence_end(text, start, paragraph_end), paragraph_end):
            if (first := skip_space(text, start, cut)) < cut:
                yield first, trim_end(text, first, cut)
            start = cut


def last_grapheme_end(text: str, low: int, high: int) -> int:
    """The last boundary between graphemes in `(low, high]`, or `low`, which must be one itself."""
    if text[high - 1 : high + 1].isascii():
        return high
    import regex

    lengths = map(len, regex.findall(r"\X", text[low : high + 1])[:-1])
    return high if high >= len(text) else low + sum(lengths)


def first_grapheme_end(text: str, low: int, high: int) -> int:
    import regex

    return low + len(regex.findall(r"\X", text[low:high])[0])


def _sentence_marks(text: str, low: int, high: int) -> list[re.Match[str]]:
    left, right = max(0, low - 8), high + 8  # closing quotes may straddle either edge
    marks = list(_SENTENCE_END.finditer(text, left, right))
    if not (text.isascii() or text[left:right].isascii()) and _THAI.search(text, left, right):
        return sorted([*marks, *_THAI_SENTENCE_END.finditer(text, left, right)], key=re.Match.end)
    return marks


def _starts_backwards(matches: Iterator[re.Match[str]], high: int) -> Iterator[int]:
    return reversed([match.start() for match in matches if match.start() <= high])


def _ends_sentence(text: str, match: re.Match[str]) -> bool:
    mark, end = match.span()
    if text[mark] not in ".!?…" or _PLAIN_END.match(text, mark):
        return True
    following = text[end : end + 8].lstrip()[:1]
    # A small letter goes on with the sentence, unless the text has no capitals to tell by.
    if (
        following.islower()
        and (near := text[max(0, mark - _CASE_CONTEXT) : end + _CASE_CONTEXT]) != near.lower()
    ):
        return text[end] in "\r\n" and text[mark - 1 : mark].isalpha() and not _abbreviated(text, mark, "")
    return text[mark] != "." or end > mark + 1 or not _abbreviated(text, mark, following)


def _abbreviated(text: str, dot: int, following: str) -> bool:
    """Whether the full stop belongs to the word before it."""
    tail = text[max(0, dot - 7) : dot]
    word = tail.rpartition(" ")[2]
    if not word or (len(word) > 1 and word.isalpha() and word.lower() not in _ALL_SHORT_FORMS):
        return False  # the usual case, kept quick
    if not word.isalpha() and word not in _ABBREVIATIONS:
        found = _WORD_BEFORE.search(tail)
        word = found.group() if found else ""
    lowered = word.lower()
    if word.isdigit():
        before = text[max(0, dot - len(word) - 8) : dot - len(word)]
        numbers_a_list = before.rstrip(" \t")[-1:] in ("", "\n")
        return len(word) <= 2 and (numbers_a_list or bool(_ORDINAL_ARTICLE.search(before)))
    is_initial = len(word) == 1 and word.upper() != lowered and tail[-2:-1] not in ("'", "’", "°")
    is_dotted = "." in word and len(word.rpartition(".")[2]) <= 2 and len(word.partition(".")[0]) <= 2
    before_number = lowered in _BEFORE_NUMBERS and (following.isdigit() or following == "(")
    if is_initial or is_dotted or lowered in _COMPANY_FORMS:
        return lowered in ("e.g", "i.e", "v") or not _SENTENCE_OPENER.match(text, dot + 1)
    return before_number or lowered in _ABBREVIATIONS
