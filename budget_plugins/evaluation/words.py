"""Finding quotations and answers in text, as people type them."""

import re
import unicodedata

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # scripts in which each character counts as a word
_WORD = regex.compile(rf"[{_UNSPACED}]|\d+(?:[.,]\d+)*|[^\W\d{_UNSPACED}]+")
# A line may break inside a word, with a hyphen or in a script without spaces, and go on after a quote mark.
_BREAK_IN_WORD = r"(?:[-\u00ad]?[ \t]*\r?\n[\s>]*)?"
_SPACE = r"(?:\s*\n[\s>]*|\s+)"


def words_of(text: str) -> list[str]:
    """Without case or punctuation."""
    return list(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def has_words(text: str, wanted: str) -> bool:
    """Whether the wanted words occur in a row."""
    if not (words := words_of(wanted)):
        return wanted in text
    return f" {' '.join(words)} " in f" {' '.join(words_of(text))} "


def word_ranges(text: str, wanted: str) -> list[tuple[int, int]]:
    """Each place where the wanted words occur in a row, in any case and with any punctuation between."""
    words = [regex.escape(word) for word in _WORD.findall(wanted)]
    if not words:
        return []
    # "5" is not in "55" or "5.5", nor "art" in "start".
    letter = rf"[^\W\d{_UNSPACED}]"
    before = rf"(?:(?=\d)(?<!\d[.,]?)|(?={letter})(?<!{letter})|(?=[{_UNSPACED}]))"
    after = rf"(?:(?<=\d)(?![.,]?\d)|(?<={letter})(?!{letter})|(?<=[{_UNSPACED}]))"
    pattern = (after + r"\W*" + before).join(words)
    return [found.span() for found in regex.finditer(before + pattern + after, text, regex.IGNORECASE)]


def quotation_ranges(text: str, quotation: str, *, across_lines: bool) -> list[tuple[int, int]]:
    """Each place where the quotation stands: exactly, or however the lines of either are wrapped."""
    pattern = re.escape(quotation)
    if across_lines:
        pattern = _SPACE.join(_BREAK_IN_WORD.join(map(re.escape, word)) for word in quotation.split())
    ranges, search = [], re.compile(pattern).search
    found = search(text) if quotation.strip() else None
    while found:
        ranges.append(found.span())
        found = search(text, found.start() + 1)  # copies may overlap
    return ranges
