"""The mark that closes a shortened result."""

from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing.shortening.cutter import with_note
from budget_plugins.packing.shortening.json_text import SURROGATE, quoted

_SAMPLES, _SAMPLE_LENGTH = 4, 500


def estimated_tokens(tokenizer: Tokenizer, text: str) -> int:
    """About how many tokens a text has, at a cost that does not grow with it."""
    if len(text) <= _SAMPLES * _SAMPLE_LENGTH:
        return tokenizer.count(text)
    starts = (number * len(text) // _SAMPLES for number in range(_SAMPLES))
    sample = "".join(text[start : start + _SAMPLE_LENGTH] for start in starts)
    return tokenizer.count(sample) * len(text) // len(sample)


def marked(start: str, note: str, *, as_json: bool) -> str:
    """The start of a result, if any, and the note. What stands for JSON is JSON."""
    if not as_json:
        return with_note(start, note)
    return f'{{"note":{quoted(note)},"start":{quoted(start)}}}' if start else f'{{"note":{quoted(note)}}}'


def sendable(text: str) -> str:
    """The text with U+FFFD for each half of a surrogate pair, which UTF-8 cannot encode."""
    return SURROGATE.sub("\ufffd", text)
