"""Chunk ids that are the same on every run, so that ingesting again replaces and does not duplicate."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from budget_plugins.core.passage import Passage

# Loaders stamp these anew on each run or each save.
_TIMESTAMP_KEY = re.compile(r"(?:date|time|timestamp|modified|accessed|_at|[a-z]At)$")


def _digest(text: str) -> str:
    return hashlib.sha1(text.encode("utf-8", "surrogatepass"), usedforsecurity=False).hexdigest()


def text_id(text: str) -> str:
    """A document id for a text that has no source."""
    digest = hashlib.sha1(usedforsecurity=False)
    for start in range(0, len(text), 1 << 20):
        digest.update(text[start : start + (1 << 20)].encode("utf-8", "surrogatepass"))
    return digest.hexdigest()[:20]


def document_key(document_id: str, metadata: Mapping[str, Any]) -> str:
    """Metadata takes part, as rows of one file or copies for two tenants may share source and text."""
    lasting = sorted((str(k), str(v)) for k, v in metadata.items() if not _TIMESTAMP_KEY.search(str(k)))
    return _digest(f"{document_id}\0{json.dumps(lasting)}")


def chunk_id(description: str) -> str:
    """Shaped as a UUID, which some vector stores insist on."""
    d = _digest(description)
    return f"{d[:8]}-{d[8:12]}-5{d[13:16]}-8{d[17:20]}-{d[20:32]}"


class UniqueIds:
    """Tells apart the chunks of identical documents in one batch, since stores refuse repeated ids."""

    def __init__(self) -> None:
        self._seen: Counter[str | None] = Counter()

    def __call__(self, chunk: Passage) -> str:
        self._seen[chunk.id] += 1
        return str(chunk.id) if self._seen[chunk.id] == 1 else chunk_id(f"{chunk.id} {self._seen[chunk.id]}")
