"""The public splitter and its settings."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from budget_plugins.core.checks import check_choice, check_int, check_items
from budget_plugins.core.documents import as_passage
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.parallel import map_in_order
from budget_plugins.core.passage import Passage
from budget_plugins.core.template import Template
from budget_plugins.core.tokenizer import DEFAULT_TOKENIZER, Tokenizer, TokenizerLike, as_tokenizer
from budget_plugins.splitting.chunk_list import ChunkList
from budget_plugins.splitting.chunks import Chunk, Job, Rendering
from budget_plugins.splitting.embedders import embedding_limit
from budget_plugins.splitting.structures import STRUCTURES, detect
from budget_plugins.splitting.views import View

_CHARACTERS = Tokenizer(len)
_WORTH_A_THREAD = 4000  # characters


@dataclass(eq=False, repr=False)
class SplitterOptions:
    """The settings that `Splitter` and both frameworks' splitters share; docs/splitting.md explains them."""

    chunk_size: int | None = None
    chunk_overlap: int | None = None
    _: KW_ONLY
    structure: str = "text"
    structure_key: str = "doc_type"
    tokenizer: TokenizerLike = DEFAULT_TOKENIZER
    llm_chunk_size: int | None = None
    llm_tokenizer: TokenizerLike = None
    parent_size: int | None = None
    reserve: int = 0
    max_chunks: int | None = None
    strict: bool = False

    @classmethod
    def for_embedding(cls, model: Any, **options: Any) -> Self:
        """A splitter whose chunks an embedding model reads whole.

        `model` is an OpenAI model's name, a SentenceTransformers model or its name, or either framework's
        wrapper of one. `chunk_size` is the model's limit unless a smaller one is given.
        """
        limit, tokenizer = embedding_limit(model)
        size = options.pop("chunk_size", None)
        if size is not None and check_int("chunk_size", size, least=1) > limit:
            raise InvalidInputError(f"chunk_size is {size:,}, but the model reads only {limit:,}; lower it.")
        if "tokenizer" in options or options.get("structure") == "pages":
            raise InvalidInputError("for_embedding counts with the model's tokenizer; leave yours out.")
        return cls(chunk_size=size or limit, tokenizer=tokenizer, **options)


@dataclass(kw_only=True)
class Splitter(SplitterOptions):
    """Cuts text into chunks that fit `chunk_size` as rendered, each a slice of its source.

    Args:
        chunk_size: The most tokens in `render()`, overlap and metadata included. By default the
            structure's preset: 512 for text.
        chunk_overlap: The most tokens that neighbours share. By default 0, or the preset's when the
            size is also the preset's.
        structure: `text`, `markdown`, `tutorial`, `faq`, `api_reference`, `sentences`, `pages` (measured
            in characters), or `auto`, which picks by `structure_key` in the metadata or the front matter,
                else by the file's extension.
        template: How a chunk renders: `{text}`, and any metadata keys.
        tokenizer: How to count; see `Tokenizer`.
        llm_chunk_size, llm_tokenizer, llm_template: A second limit, for what the LLM reads.
        parent_size: Also cut parents of this size; each chunk's `parent` is the one it lies in.
        reserve: Tokens of each chunk to leave free for context that is added later.
        max_chunks: Stop after so many chunks of a document, with a warning.
        strict: Raise where metadata would be shortened or `max_chunks` would leave text out.
    """

    template: str = "{text}"
    llm_template: str | None = None

    def __post_init__(self) -> None:
        check_choice("structure", self.structure, [*STRUCTURES, "auto"])
        check_int("reserve", self.reserve)
        for name in ("chunk_size", "llm_chunk_size", "parent_size", "max_chunks"):
            if getattr(self, name) is not None:
                check_int(name, getattr(self, name), least=1)
        if self.structure != "auto":
            self.chunk_size, self.chunk_overlap = self._sizes(self.structure)
        else:
            self._sizes("text")  # the other presets are checked when a document asks for one
        self.tokenizer = as_tokenizer(self.tokenizer)
        self.llm_tokenizer = None if self.llm_tokenizer is None else as_tokenizer(self.llm_tokenizer)
        self._templates = [Template(self.template)]
        if (self.llm_chunk_size, self.llm_tokenizer, self.llm_template) != (None, None, None):
            self._templates.append(Template(self.llm_template or self.template))

    def split(
        self,
        text: str,
        *,
        metadata: Mapping[str, Any] | None = None,
        source: str | None = None,
        document_id: str | None = None,
    ) -> list[Passage]:
        """The chunks of one text, in order: `text[chunk.start:chunk.end] == chunk.text`."""
        chunks = self._split(Passage(text, metadata=metadata, source=source, document_id=document_id), set())
        return ChunkList(chunks, text, self.tokenizer)

    def split_all(
        self, documents: Iterable[Any], *, workers: int | None = None, show_progress: bool = False
    ) -> Iterator[Passage]:
        """Lazily split strings, Passages or either framework's documents, in order, on several cores."""
        warned: set[str] = set()
        results = map_in_order(
            lambda document: self._split(as_passage(document), warned),
            check_items("documents", documents),
            workers=workers,
            show_progress=show_progress,
            is_heavy=is_worth_a_thread,
        )
        return (chunk for chunks in results for chunk in chunks)

    def _split(self, document: Passage, warned: set[str]) -> list[Passage]:
        return [chunk.passage for chunk in self._chunks(document, warned)]

    def _chunks(
        self, document: Passage, warned: set[str], renderings: Iterable[Rendering] = ()
    ) -> Iterator[Chunk]:
        """An adapter passes how its framework renders the embedded view and the LLM's."""
        name = self._structure_of(document)
        overlap, limits = self._sizes(name)[1], self._limits(name)
        renderings = renderings or [Rendering.of(template, document) for template in self._templates]
        views = [
            View(counter, most - self.reserve, *rendering)
            for (counter, most), rendering in zip(limits, renderings, strict=False)
        ]
        job = Job(
            document, STRUCTURES[name], views, overlap, self.parent_size, self.max_chunks, self.strict, warned
        )
        return job.chunks()

    def _structure_of(self, document: Passage) -> str:
        return detect(document, self.structure_key) if self.structure == "auto" else self.structure

    def _limits(self, name: str) -> list[tuple[Tokenizer, int]]:
        """How the embedded view and the LLM's are counted, and the most that each may have."""
        size = self._sizes(name)[0]
        tokenizer = _CHARACTERS if STRUCTURES[name].in_characters else self.tokenizer
        return [(tokenizer, size), (self.llm_tokenizer or tokenizer, self.llm_chunk_size or size)]

    def _sizes(self, name: str) -> tuple[int, int]:
        preset = STRUCTURES[name]
        size = self.chunk_size or preset.chunk_size
        room = min(size, self.llm_chunk_size or size) - self.reserve
        if room < 1:
            raise InvalidInputError(f"A reserve of {self.reserve:,} fills the whole chunk; lower it.")
        overlap = self.chunk_overlap
        if overlap is None:
            overlap = min(preset.chunk_overlap, room // 4) if self.chunk_size is None else 0
        if check_int("chunk_overlap", overlap) >= (room / 2 if preset.in_characters else room):
            bound = "llm_chunk_size" if room + self.reserve < size else "chunk_size"
            bound = f"{'half of ' * preset.in_characters}{bound}{' less the reserve' * (self.reserve > 0)}"
            raise InvalidInputError(f"chunk_overlap is {overlap:,}; it must be below {bound} ({room:,}).")
        if self.parent_size is not None and self.parent_size <= size:
            raise InvalidInputError(
                f"parent_size is {self.parent_size:,}; it must exceed chunk_size ({size:,})."
            )
        return size, overlap


def is_worth_a_thread(document: Any) -> bool:
    text = getattr(document, "page_content", None) or getattr(document, "text", document)
    return isinstance(text, str) and len(text) >= _WORTH_A_THREAD
