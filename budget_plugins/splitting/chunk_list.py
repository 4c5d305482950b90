"""The list that `Splitter.split` returns."""

from collections.abc import Iterable
from typing import Any

from budget_plugins.core.passage import Passage
from budget_plugins.core.tokenizer import TokenizerLike


class ChunkList(list[Passage]):
    """A list that a notebook draws over the text it was cut from."""

    __slots__ = ("_text", "_tokenizer")

    def __init__(
        self, chunks: Iterable[Passage] = (), text: str = "", tokenizer: TokenizerLike = None
    ) -> None:
        super().__init__(chunks)
        self._text, self._tokenizer = text, tokenizer

    def __reduce__(self) -> tuple[Any, ...]:
        # Stored chunks should hold neither a second copy of the text nor the name of this class.
        return list, (list(self),)

    def _repr_html_(self) -> str | None:
        from budget_plugins.splitting.display import chunks_html

        return chunks_html(self, self._text, self._tokenizer)
