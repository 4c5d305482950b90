"""Corpora, and questions whose evidence lies in them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, TypeAlias

from budget_plugins.core.checks import check_int, check_items, check_text
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.passage import Passage

Range: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Question:
    """A question and where its answer stands.

    Args:
        query: The question.
        evidence: Character ranges `(start, end)`, or quotations. In a `Dataset` they are all ranges.
        corpus: The name of the corpus that holds them; needed only if there are several.
        answer: Words that a correct answer contains.
    """

    query: str
    evidence: Sequence[Any]
    _: KW_ONLY
    corpus: str = ""
    answer: str | None = None


@dataclass(frozen=True, init=False, repr=False)
class Dataset:
    """Texts by name, and questions about them. Every question is searched for in all the texts."""

    corpora: Mapping[str, str]
    questions: tuple[Question, ...]

    def __init__(self, corpora: Mapping[str, str], questions: Iterable[Question]) -> None:
        if not isinstance(corpora, Mapping) or not corpora:
            raise InvalidInputError("corpora must map names to texts, as in {'handbook': text}.")
        texts = {check_text("A corpus name", n): check_text(f"Corpus {n!r}", t) for n, t in corpora.items()}
        located = tuple(
            with_ranges(question, texts, f"questions[{position}]")
            for position, question in enumerate(check_items("questions", questions))
        )
        if not located:
            raise InvalidInputError("There are no questions; pass at least one.")
        vars(self).update(corpora=texts, questions=located)

    @property
    def documents(self) -> list[Passage]:
        """The corpora, each with its name as its source."""
        return [Passage(text, source=name) for name, text in self.corpora.items()]

    def __repr__(self) -> str:
        return f"<Dataset: {len(self.corpora):,} corpora, {len(self.questions):,} questions>"


def check_dataset(dataset: object) -> Dataset:
    if not isinstance(dataset, Dataset):
        remedy = "load_dataset(path)" if isinstance(dataset, str | os.PathLike) else "a Dataset"
        raise InvalidInputError(f"dataset is of type {type(dataset).__name__}; pass {remedy}.")
    return dataset


def with_ranges(question: object, corpora: Mapping[str, str], where: str) -> Question:
    if not isinstance(question, Question):
        raise InvalidInputError(f"{where} is of type {type(question).__name__}; pass a Question.")
    if not check_text(f"{where}: the query", question.query).strip():
        raise InvalidInputError(f"{where}: the question is empty; write it, or leave it out.")
    if question.answer is not None and not check_text(f"{where}: the answer", question.answer).strip():
        raise InvalidInputError(f"{where}: the answer is empty; write it, or leave it out.")
    name = question.corpus or (next(iter(corpora)) if len(corpora) == 1 else "")
    if name not in corpora:
        raise InvalidInputError(
            f"{where}: there is no corpus {name!r}; name one of {', '.join(map(repr, corpora)):.300}."
        )
    text = corpora[name]
    ranges = tuple(_range(item, text, where) for item in check_items(f"{where}: evidence", question.evidence))
    if not any(text[start:end].strip() for start, end in ranges):
        raise InvalidInputError(f"{where}: the question has no evidence; give some, or leave it out.")
    return replace(question, corpus=name, evidence=ranges)


def _range(item: Any, text: str, where: str) -> Range:
    if isinstance(item, str):
        start = text.find(item)
        if start < 0:
            raise InvalidInputError(f"{where}: {item!r:.80} is not in the corpus; quote it exactly.")
        if text.find(item, start + 1) >= 0:
            raise InvalidInputError(
                f"{where}: {item!r:.80} is in the corpus more than once; quote more, or give its offsets."
            )
        return start, start + len(item)
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise InvalidInputError(
            f"{where}: the evidence {item!r:.80} is neither a quotation nor (start, end)."
        )
    start, end = (check_int(f"{where}: an offset", offset) for offset in item)
    if not start < end <= len(text):
        raise InvalidInputError(
            f"{where}: ({start}, {end}) is no range of the corpus's {len(text):,} characters; correct it."
        )
    return start, end
