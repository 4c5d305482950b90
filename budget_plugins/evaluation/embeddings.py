"""Exact search over a user's embeddings, each text embedded once."""

import hashlib
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budget_plugins.core.errors import InvalidInputError
from budget_plugins.scoring.scorers import EMBEDDERS

_BATCH = 256
_SIGNATURE = "Which model made this cache?"
_SAME_MODEL = 0.999  # hosted models do not repeat their last digits


class CachedEmbeddings:
    def __init__(self, model: Any, cache: MutableMapping[str, Any] | None) -> None:
        methods = [*((names[0], names[2]) for names in EMBEDDERS), ("encode_query", "encode_document")]
        found = next((pair for pair in methods if hasattr(model, pair[0])), None)
        if found is None:
            raise InvalidInputError(
                f"embedding_model is of type {type(model).__name__}; pass either framework's embeddings "
                "or a SentenceTransformer."
            )
        if not isinstance(cache, MutableMapping | None):
            raise InvalidInputError(f"cache is of type {type(cache).__name__}; pass a dict or an open shelf.")
        self._embed_query, self._embed_texts = (getattr(model, name) for name in found)
        self._cache = {} if cache is None else cache
        if cache is not None:
            # Many models have no name to key by, so one vector stands as the signature.
            now = _unit(self._embed_query(_SIGNATURE))
            then = cache.setdefault("signature", now)
            if now.shape != then.shape or not (np.array_equal(now, then) or now @ then >= _SAME_MODEL):
                raise InvalidInputError("cache holds another model's embeddings; keep one cache for each.")

    def query(self, text: str) -> NDArray[np.float32]:
        return self._vectors("query", [text], lambda texts: [self._embed_query(texts[0])])[0]  # type: ignore[no-any-return]

    def texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._vectors("text", texts, self._embed_texts)

    def _vectors(
        self, kind: str, texts: Sequence[str], embed: Callable[[list[str]], Any]
    ) -> NDArray[np.float32]:
        keys = {t: f"{kind}:{hashlib.sha256(t.encode(errors='surrogatepass')).hexdigest()}" for t in texts}
        missing = [text for text, key in keys.items() if key not in self._cache]
        for first in range(0, len(missing), _BATCH):  # what was paid for is kept if a later batch fails
            batch = missing[first : first + _BATCH]
            if len(vectors := embed(batch)) != len(batch):
                raise InvalidInputError("embedding_model must return one vector for each text.")
            self._cache.update({keys[text]: _unit(v) for text, v in zip(batch, vectors, strict=True)})
        return np.array([self._cache[keys[text]] for text in texts])


def _unit(vector: Any) -> NDArray[np.float32]:
    array = np.asarray(vector, np.float32)
    return array / max(float(np.linalg.norm(array)), 1e-12)
