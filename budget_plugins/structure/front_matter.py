"""YAML front matter, as flat metadata that any vector store accepts."""

import json
import re
from typing import Any

from budget_plugins.core.documents import OFFSET_KEYS, PINNED_KEY, PRIORITY_KEY
from budget_plugins.core.limits import limits

_FRONT_MATTER = re.compile(
    r"\ufeff?---[ \t]*\r?\n(?!\s)(.*?)^(?:---|\.\.\.)[ \t]*\r?$", re.DOTALL | re.MULTILINE
)
_NOT_THE_AUTHORS = (*OFFSET_KEYS, PINNED_KEY, PRIORITY_KEY)  # a document must not pin itself into prompts


def read_front_matter(text: str) -> tuple[dict[str, Any], int]:
    """Return the metadata and where the body starts. What is not a plain mapping stays in the body."""
    if not (found := _FRONT_MATTER.match(text)):
        return {}, 0
    import yaml

    try:
        depth = 0
        for event in yaml.parse(found[1]):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or depth > limits.nesting:  # aliases can expand without end
                return {}, 0
        fields = yaml.safe_load(found[1])
        if not isinstance(fields, dict):
            return {}, 0
        kept = {str(k): _flat(v) for k, v in fields.items() if v is not None and k not in _NOT_THE_AUTHORS}
        return kept, found.end()
    except Exception:  # PyYAML's constructors raise many built-in errors on bad values
        return {}, 0


def _flat(value: object) -> Any:
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return ", ".join(map(str, value))
    return (
        json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)
    )
