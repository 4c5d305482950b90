"""Finding many short strings in a long text, in about the time that one scan would take."""

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

_WIDTH = 8  # bytes that are compared at once, as one integer


def occurrences(needles: Sequence[str], text: str) -> Iterator[tuple[NDArray[np.int64], str]]:
    """Where each needle starts, in order, and the needle as the text spells it."""
    narrow = text.encode("ascii", "replace") + bytes(_WIDTH)  # one byte for each character
    short = {
        n: int.from_bytes(n.encode(), "little") for n in needles if n.isascii() and 2 <= len(n) <= _WIDTH
    }
    opens_a_needle = np.zeros(1 << 16, bool)
    opens_a_needle[[value & 0xFFFF for value in short.values()]] = True
    starts = np.flatnonzero(opens_a_needle.take(np.ndarray(len(text), "<u2", narrow, strides=1)))
    following = np.ndarray(len(text), "<u8", narrow, strides=1)[starts]
    for needle in needles:
        if needle in short:
            yield starts[following & np.uint64(256 ** len(needle) - 1) == short[needle]], needle
            continue
        if not needle.isascii() and needle not in text:
            needle = unicodedata.normalize("NFD", needle)  # as macOS and some PDFs store accents
        between = np.fromiter(map(len, text.split(needle)), np.int64)[:-1]
        yield (between + len(needle)).cumsum() - len(needle), needle
