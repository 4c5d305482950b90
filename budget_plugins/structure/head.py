"""The start of a text, within a number of tokens, at a cost that does not grow with the rest."""

from budget_plugins.core.fitting import shrink_to_fit
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.structure.boundaries import last_grapheme_end, sentence_ends, word_ends


def count_up_to(tokenizer: Tokenizer, text: str, max_tokens: int) -> int:
    """The count of the text, or some number above `max_tokens` if it has more."""
    length = 8 * (max(max_tokens, 0) + 8)
    while length < len(text):
        tokens = tokenizer.count(text[:length])
        if tokens > max_tokens + 8:  # a cut word may cost a few more than whole
            return tokens
        length *= 4
    return tokenizer.count(text)


def head(tokenizer: Tokenizer, text: str, tokens: int) -> str:
    """The text if it fits, else a start of it that does, ending at a sentence or word if one is near."""
    if count_up_to(tokenizer, text, tokens) <= tokens:
        return text

    def start_of(length: int) -> str:
        ends = (at for finder in (sentence_ends, word_ends) for at in finder(text, length * 2 // 3, length))
        return text[: next(ends, 0) or (length and last_grapheme_end(text, 0, length))]

    sample = text[: 8 * max(tokens, 0)]
    length = min(len(sample), len(sample) * tokens // max(tokenizer.count(sample), 1))
    return shrink_to_fit(start_of, tokenizer.count, limit=tokens, aim=length)
