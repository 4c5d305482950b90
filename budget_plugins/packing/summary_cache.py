"""Summaries by the content that they stand for, so that none can reach another conversation."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

_CAPACITY = 4096


class SummaryCache:
    def __init__(self) -> None:
        self._summaries: OrderedDict[Hashable, str] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> str | None:
        with self._lock:
            if key in self._summaries:
                self._summaries.move_to_end(key)
            return self._summaries.get(key)

    def put(self, key: Hashable, summary: str) -> None:
        with self._lock:
            self._summaries[key] = summary
            if len(self._summaries) > _CAPACITY:
                self._summaries.popitem(last=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return SummaryCache, ()  # its keys hold hashes that are valid in this process only
