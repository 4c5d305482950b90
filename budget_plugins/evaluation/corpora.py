"""The user's documents as corpora, each under a name of its own."""

from collections.abc import Mapping
from typing import Any

from budget_plugins.core.checks import check_items, check_text
from budget_plugins.core.documents import OFFSET_KEYS, as_passage
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.passage import Passage, default_document_id


def named_documents(documents: Any, argument: str) -> list[Passage]:
    """Whole documents, each with its corpus's name as its `document_id`.

    The name is the source, with the page if there is one. Documents that share one, as the rows of a table
    do, are told apart by `#2`, `#3` and so on.
    """
    named: dict[str, Passage] = {}
    if isinstance(documents, Mapping):
        for name, text in documents.items():
            check_text("A corpus name", name)
            named[name] = Passage(check_text(f"Corpus {name!r}", text), source=name)
    else:
        copies: dict[str, int] = {}
        for number, item in enumerate(check_items(argument, documents), start=1):
            document = as_passage(item)
            own_name = item.document_id if isinstance(item, Passage) else None
            name = stem = (
                own_name or default_document_id(document.source, document.metadata) or f"document {number}"
            )
            while name in named:
                copies[stem] = copies.get(stem, 1) + 1
                name = f"{stem}#{copies[stem]}"
            metadata = {key: value for key, value in document.metadata.items() if _is_rendered(item, key)}
            named[name] = Passage(
                document.render(), source=document.source or name, document_id=name, metadata=metadata
            )
    if not named:
        raise InvalidInputError(
            f"{argument} is empty; pass documents, or texts by name as in {{'handbook': text}}."
        )
    return list(named.values())


def _is_rendered(item: Any, key: str) -> bool:
    """Metadata that LlamaIndex hides from both models must not take room in the chunks that are measured."""
    exclusions = (getattr(item, f"excluded_{view}_metadata_keys", ()) for view in ("embed", "llm"))
    return key not in OFFSET_KEYS and not all(key in excluded for excluded in exclusions)
