"""From a budget to chunk size, overlap and k, and to the components that keep to them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from budget_plugins.core.budget import Budget, check_budget, share_of
from budget_plugins.core.chat import count_chat
from budget_plugins.core.checks import check_choice, check_int, check_items, check_number, typed_errors
from budget_plugins.core.documents import as_passage
from budget_plugins.core.errors import BudgetExceededError, InvalidInputError
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.evaluation.display import Displayed, Table
from budget_plugins.packing.packer import Packer
from budget_plugins.packing.wording import preface
from budget_plugins.planning.sizing import HEADER_TOKENS, SMALLEST_CHUNK, Sizes, recommend
from budget_plugins.selection.selector import Selector
from budget_plugins.splitting.embedders import embedding_limit
from budget_plugins.splitting.splitter import Splitter
from budget_plugins.splitting.structures import STRUCTURES

_RERANK_ABOVE = 8
_CACHEABLE = 200_000  # tokens of corpus
_REMEDY = "Ask for fewer or smaller chunks, lower the reserve, or use a larger window."


@dataclass(frozen=True, repr=False)
class Plan(Displayed):
    """What fits a budget. `reasons` says why, for each figure.

    `overlap` comes on top of `chunk_size`, whereas a splitter's `chunk_size` includes its overlap.
    `fits_whole` and `recall_guess` are None if no corpus was given.
    """

    budget: Budget
    retrieval_tokens: int
    max_chunks: int
    chunk_size: int
    overlap: int
    k: int
    rerank: bool
    hops: int
    fits_whole: bool | None
    recall_guess: float | None
    reasons: Mapping[str, str]
    _structure: str
    _embedding_tokenizer: Tokenizer | None

    def splitter(self, **options: Any) -> Splitter:
        """Its chunks have at most `chunk_size + overlap` tokens, for the LLM and the embedding model."""
        size, tokenizer = self.chunk_size + self.overlap, self.budget.tokenizer
        settings: dict[str, Any] = {"chunk_size": size, "chunk_overlap": self.overlap, "tokenizer": tokenizer}
        settings["structure"] = self._structure
        if self._embedding_tokenizer not in (None, tokenizer):
            settings |= {"tokenizer": self._embedding_tokenizer, "llm_tokenizer": tokenizer}
        with typed_errors():
            return Splitter(**settings | options)

    def selector(self, **options: Any) -> Selector:
        settings: dict[str, Any] = {"max_tokens": self.retrieval_tokens, "k": self.k}
        settings["tokenizer"] = self.budget.tokenizer
        with typed_errors():
            return Selector(**settings | options)

    def packer(self, **options: Any) -> Packer:
        settings: dict[str, Any] = {"budget": self.budget, "k": self.k}
        with typed_errors():
            return Packer(**settings | options)

    def to_dict(self) -> dict[str, Any]:
        figures = {name: value for name, value in vars(self).items() if not name.startswith(("_", "budget"))}
        return {
            "window": self.budget.window,
            "limit": self.budget.limit,
            **figures,
            "reasons": dict(self.reasons),
        }

    def _blocks(self) -> list[str | Table]:
        def shown(value: object) -> object:
            if isinstance(value, bool):
                return "yes" if value else "no"
            return f"{value:.0%}" if isinstance(value, float) else value

        rows = [
            (name.replace("_", " "), shown(getattr(self, name)), why) for name, why in self.reasons.items()
        ]
        blocks: list[str | Table] = [
            f"Plan for a window of {self.budget.window:,} tokens",
            Table(("figure", "value", "reason"), rows),
        ]
        if self.overlap:
            blocks.append(
                "Here the overlap comes on top of the size. A splitter's size includes it, so the matching "
                f"one has chunk_size={self.chunk_size + self.overlap} and chunk_overlap={self.overlap}."
            )
        return blocks


def plan(
    budget: Budget,
    *,
    system: int | str = 0,
    query: int | str = 0,
    history: int | str = 0,
    chunk_size: int | None = None,
    overlap: int | None = None,
    k: int | None = None,
    structure: str = "text",
    embedding_model: Any = None,
    corpus: int | str | Iterable[Any] | None = None,
    concentration: float = 10,
) -> Plan:
    """How many chunks fit; or, with no `chunk_size`, which chunks to use.

    Args:
        budget: The window, and what must stay free.
        system, query, history: The prompt's other parts, each as tokens or as real text.
        chunk_size: The new tokens in each chunk. By default, recommended.
        overlap: The tokens repeated on top of `chunk_size`.
        k: The chunks in one retrieval. By default recommended, or all that fit if `chunk_size` is given.
        structure: The kind of corpus, as `Splitter` names it.
        embedding_model: Its limit caps the chunks; anything that `Splitter.for_embedding` takes.
        corpus: Its tokens, its text, or its documents.
        concentration: For the guess at recall: how many times better than chance the retriever is.
    """
    check_budget(budget)
    check_choice("structure", structure, [name for name in STRUCTURES if not STRUCTURES[name].in_characters])
    check_number("concentration", concentration, least=1)
    k = None if k is None else check_int("k", k, least=1)
    fixed = _fixed_parts(budget.tokenizer, {"system": system, "query": query, "history": history})
    room = budget.limit - sum(fixed.values())
    most, embedding_tokenizer = (None, None) if embedding_model is None else embedding_limit(embedding_model)
    window = int(share_of(budget.window, budget.effective))
    if chunk_size is not None:
        sizes: Sizes | None = _given(chunk_size, overlap, room, most)
    elif overlap is not None:
        raise InvalidInputError("overlap needs chunk_size; pass both, or neither to have them recommended.")
    else:
        sizes = recommend(window, room, structure, most, k)
    if sizes is None or sizes.k < (k or 1):
        each = sizes.chunk_size + sizes.overlap if sizes else SMALLEST_CHUNK + HEADER_TOKENS
        raise BudgetExceededError(budget.limit, fixed | {"chunks": (k or 1) * each}, _REMEDY)
    if k is not None:
        sizes = sizes._replace(k=k, reasons=sizes.reasons | {"k": "as given"})
    k, each = sizes.k, sizes.chunk_size + sizes.overlap
    taken = {**fixed, "reserve": budget.reserve, "margin": budget.margin}
    taken["beyond the input cap"] = window - sum(taken.values()) - room
    reasons = {
        "retrieval_tokens": f"{window:,} {'effective' if window < budget.window else 'window'}"
        + "".join(f" - {tokens:,} {name}" for name, tokens in taken.items() if tokens),
        "max_chunks": f"{room:,} / ({sizes.chunk_size:,} + {sizes.overlap:,}), before any headers",
        **sizes.reasons,
        "rerank": f"k is above {_RERANK_ABOVE}: with a reranker, fetch 20 to 50 and keep 5 to 8"
        if k > _RERANK_ABOVE
        else f"k is not above {_RERANK_ABOVE}",
        "hops": f"retrievals of {k * each:,} tokens that fit in one prompt",
    }
    fits_whole = guess = None
    if corpus is not None:
        tokens = _corpus_tokens(budget.tokenizer, corpus)
        fits_whole, chunks = tokens <= room, -(-tokens // sizes.chunk_size)
        guess = min(1.0, k / chunks * concentration)
        advice = "; send it whole, in a cached prompt" if fits_whole and tokens < _CACHEABLE else ""
        reasons["fits_whole"] = f"the corpus has {tokens:,} tokens{advice}"
        reasons["recall_guess"] = (
            f"only a guess: {k:,} of {chunks:,} chunks, assuming a retriever {concentration:g} times better "
            "than chance; evaluation.sweep measures it"
        )
    return Plan(
        budget=budget,
        retrieval_tokens=room,
        max_chunks=room // each,
        chunk_size=sizes.chunk_size,
        overlap=sizes.overlap,
        k=k,
        rerank=k > _RERANK_ABOVE,
        hops=room // (k * each),
        fits_whole=fits_whole,
        recall_guess=guess,
        reasons=reasons,
        _structure=structure,
        _embedding_tokenizer=embedding_tokenizer,
    )


def _fixed_parts(tokenizer: Tokenizer, parts: Mapping[str, int | str]) -> dict[str, int]:
    """A number is taken as it is. With real text, the packer's own framing is counted too."""
    fixed = {n: tokenizer.count(p) if isinstance(p, str) else check_int(n, p) for n, p in parts.items()}
    if texts := [name for name, part in parts.items() if isinstance(part, str)]:
        roles = ["system"] * bool(parts["system"]) + ["user", "assistant"] * bool(parts["history"])
        messages = [{"role": role, "content": ""} for role in roles]
        messages.append({"role": "user", "content": preface("x", "") + "\n\n"})
        fixed["framing"] = count_chat(tokenizer, messages) - tokenizer.count("") * len(texts)
    return fixed


def _given(chunk_size: int, overlap: int | None, room: int, most: int | None) -> Sizes:
    size, overlap = check_int("chunk_size", chunk_size, least=1), check_int("overlap", overlap or 0)
    if most and size + overlap > most:
        raise InvalidInputError(
            f"chunk_size and overlap make {size + overlap:,} tokens, but the embedding model reads only "
            f"{most:,}; lower them."
        )
    reasons = {"chunk_size": "as given", "overlap": "as given" if overlap else "none", "k": "all that fit"}
    return Sizes(size, overlap, room // (size + overlap), reasons)


def _corpus_tokens(tokenizer: Tokenizer, corpus: Any) -> int:
    if isinstance(corpus, Iterable):
        documents = [corpus] if isinstance(corpus, str) else check_items("corpus", corpus)
        corpus = sum(tokenizer.count(as_passage(document).text) for document in documents)
    return check_int("The corpus's size", corpus, least=1)
