"""The start of a text, within a number of tokens, at a cost that does not grow with the rest."""

from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.structure.boundaries import last_grapheme_end, sentence_ends, word_ends


def count_up_to(tokenizer: Tokenizer, text: str, most: int) -> int:
    """The count of the text, or some number above `most` if it has more."""
    length = 8 * (max(most, 0) + 8)
    while length < len(text):
        if (tokens := tokenizer.count(text[:length])) > most + 8:  # a cut word may cost a few more than whole
            return tokens
        length *= 4
    return tokenizer.count(text)


def head(tokenizer: Tokenizer, text: str, tokens: int) -> str:
    """The text if it fits, else a start of it that does, ending at a sentence or word if one is near."""
    if count_up_to(tokenizer, text, tokens) <= tokens:
        return text
    end = min(len(text), 8 * max(tokens, 0))
    while end > 0 and (used := tokenizer.count(text[:end])) > tokens:
        reach = min(end - 1, end * tokens // used)
        ends = (at for finder in (sentence_ends, word_ends) for at in finder(text, reach * 2 // 3, reach))
        end = next(ends, 0) or (reach and last_grapheme_end(text, 0, reach))
    return text[:end]
