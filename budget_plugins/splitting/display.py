"""Chunks as coloured ranges over their source."""

import itertools
from collections.abc import Iterator, Sequence

from budget_plugins.core.markup import Html, abridge, color, marked, note, panel, shortened, tag, text_block
from budget_plugins.core.passage import Passage
from budget_plugins.core.tokenizer import Tokenizer, TokenizerLike, as_tokenizer

_MAX_CHUNKS = 30
_RANGE_CHARACTERS = 700
_SCROLLING = f"max-height:480px;overflow:auto;padding:8px;border:1px solid {color(None, 0.4)}"


def chunks_html(chunks: Sequence[Passage], text: str, tokenizer: TokenizerLike) -> Html | None:
    """None, which a notebook takes as no HTML, once the list holds anything but slices of `text`."""
    if tokenizer is None or not all(_is_slice(chunk, text) for chunk in chunks):
        return None
    count = f"{len(chunks):,} chunk{'' if len(chunks) == 1 else 's'}"
    if not chunks:
        return panel(count)
    shown, counter = chunks[:_MAX_CHUNKS], as_tokenizer(tokenizer)
    is_whole = len(shown) == len(chunks)
    end = len(text) if is_whole else max(chunk.end or 0 for chunk in shown)
    return panel(
        f"{count} of {abridge(chunks[0].source or 'a text', 80)} ({len(text):,} characters)",
        note(f"Tokens are counted as rendered, with {counter.name}. Overlap is underlined."),
        tag("div", text_block(*_ranges(shown, text, end, counter)), style=_SCROLLING),
        "" if is_whole else note(f"{len(chunks) - len(shown):,} more chunks not shown"),
    )


def _is_slice(chunk: object, text: str) -> bool:
    return isinstance(chunk, Passage) and bool(chunk.spans) and text[chunk.start : chunk.end] == chunk.text


def _ranges(chunks: Sequence[Passage], text: str, end: int, tokenizer: Tokenizer) -> Iterator[str]:
    spans = [chunk.spans[0] for chunk in chunks]
    edges = sorted({0, end, *(span.start for span in spans), *(span.end for span in spans)})
    for low, high in itertools.pairwise(edges):
        inside = [index for index, span in enumerate(spans) if span.start <= low < span.end]
        yield from (_label(i, chunks[i], tokenizer) for i in inside if spans[i].start == low)
        piece = shortened(text[low:high], _RANGE_CHARACTERS)
        if len(inside) > 1:
            yield marked(marked(tag("u", piece), inside[-1]), inside[0])
        else:
            yield marked(piece, inside[0]) if inside else piece


def _label(index: int, chunk: Passage, tokenizer: Tokenizer) -> Html:
    words = f"#{index} · {tokenizer.count(chunk.render()):,} tokens"
    if header := " ".join(chunk.header.split()):
        words += f" · {abridge(header, 80)}"
    style = f"display:inline-block;font-size:85%;padding:0 4px;border:1px solid {color(index)}"
    return Html(tag("b", words, style=style, title=f"characters {chunk.start} to {chunk.end}") + " ")
