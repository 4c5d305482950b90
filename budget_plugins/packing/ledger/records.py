"""The values in a tool's JSON, each with the record that it belongs to."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from budget_plugins.packing.ledger.values import IDENTIFIER, LONGEST_VALUE, NUMBER, WORD, snippets, worth_of
from budget_plugins.packing.shortening.json_text import quoted, top_values

Path: TypeAlias = tuple[str | int, ...]
Identity: TypeAlias = tuple[tuple[str, str], ...]  # a record's id fields and their values, its own first

_ID_KEY = re.compile(r"(?:^|[_-])(?:id|ID|uuid|sku|ref|reference)$|[a-z](?:Id|ID)$")
_BARE = re.compile(r"[\w@./+-]+(?:[ :][\w@./+-]+)*")
_LONGEST_JSON = 200_000  # characters
_MOST_LEAVES = 600
_DEEPEST = 8


class Leaf(NamedTuple):
    """One value.

    Attributes:
        labels: The leaves that say which record it is in, which are shown whenever it is.
        fields: For each record around it that has an identity, that and the field that holds it.
        siblings: How many records of its kind the result lists.
    """

    path: Path
    value: str
    worth: float
    labels: tuple[int, ...]
    fields: tuple[tuple[Identity, str], ...]
    siblings: int


def leaves_of(text: str, default_identity: Identity = ()) -> list[Leaf] | None:
    """None if the text is not JSON. `default_identity` is that of an outermost record with no id."""
    members = top_values(text) if len(text) <= _LONGEST_JSON else []
    if not members or text[members[0].start] == '"':
        return None
    try:  # numbers stay as they were written
        values = [json.loads(text[a:b], parse_int=str, parse_float=str, strict=False) for a, _, b in members]
    except (ValueError, RecursionError):
        return None
    leaves: list[Leaf] = []
    _collect(values[0] if len(values) == 1 else values, Leaf((), "", 0, (), (), 1), leaves, default_identity)
    return leaves


def is_same_record(first: Identity, second: Identity) -> bool:
    """Two orders of one customer may both start with the customer's id, so no id may differ."""
    others = dict(second)
    return first[0] == second[0] and (first[0][0] == "id" or all(others.get(k, v) == v for k, v in first))


def identity_in(leaves: Iterable[Leaf]) -> Identity:
    return next((leaf.fields[0][0] for leaf in leaves if leaf.fields), ())


def rendered(leaves: Iterable[Leaf]) -> str:
    """The JSON around these leaves and no others, without the quotes that it can do without."""
    tree: dict[Any, Any] = {}
    for leaf in leaves:
        node = tree
        for key in leaf.path[:-1]:
            node = node.setdefault(key, {})
        node[leaf.path[-1]] = leaf.value
    return _rendered(tree)


def bare(text: str) -> str:
    return text if len(text) <= 40 and _BARE.fullmatch(text) else quoted(text)


def _rendered(node: Any) -> str:
    if isinstance(node, str):
        return bare(node)
    if all(isinstance(key, int) for key in node):
        items = [_rendered(item) for item in node.values()]
        return f"[{','.join(items)}]"
    fields = (bare(key) if item == "" else f"{bare(key)}:{_rendered(item)}" for key, item in node.items())
    return f"{{{','.join(fields)}}}"


def _collect(value: Any, place: Leaf, leaves: list[Leaf], default_identity: Identity = ()) -> None:
    """`place` is a leaf with all but a value."""
    if len(leaves) >= _MOST_LEAVES or len(place.path) > _DEEPEST:
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            siblings = place.siblings * (len(value) if isinstance(item, dict | list) else 1)
            _collect(item, place._replace(path=(*place.path, index), siblings=siblings), leaves)
    elif isinstance(value, dict):
        _collect_record(value, place, leaves, default_identity)
    elif value is not None and value != "":
        leaves += _scalars(value if isinstance(value, str) else json.dumps(value), place)


def _collect_record(
    record: dict[str, Any], place: Leaf, leaves: list[Leaf], default_identity: Identity
) -> None:
    short = {k: v for k, v in record.items() if isinstance(v, str) and 0 < len(v) <= LONGEST_VALUE}
    ids = sorted((key for key in short if _ID_KEY.search(key)), key=lambda key: key != "id")
    label = ids[0] if ids else max(short, key=lambda key: worth_of(short[key]), default=None)
    if (
        not ids
        and not place.path
        and label
        and label == next(iter(record))
        and worth_of(short[label]) == IDENTIFIER
    ):
        ids = [label]
    identity = tuple((key, short[key]) for key in ids) or default_identity
    is_listed = bool(place.path) and isinstance(place.path[-1], int)
    labels = place.labels
    for key in sorted(record, key=lambda key: key != label):
        fields = (*place.fields, (identity, key)) if identity else place.fields
        inner, first = place._replace(path=(*place.path, key), labels=labels, fields=fields), len(leaves)
        _collect(record[key], inner, leaves)
        if isinstance(record[key], dict) and worth_of(key) == IDENTIFIER and any(map(str.isdigit, key)):
            _raise_label(leaves, first)  # a record that is filed under its id
        if key == label and len(leaves) > first and (ids or is_listed):
            labels = (*labels, first)


def _raise_label(leaves: list[Leaf], first: int) -> None:
    if first < len(leaves):
        leaves[first] = leaves[first]._replace(worth=IDENTIFIER)


def _scalars(value: str, place: Leaf) -> Iterator[Leaf]:
    key = next((key for key in reversed(place.path) if isinstance(key, str)), "")
    if len(value) <= LONGEST_VALUE and value.count(" ") < 6:
        worth = IDENTIFIER if _ID_KEY.search(key) else worth_of(value)
        yield place._replace(value=value, worth=WORD / 2 if worth == NUMBER and len(value) > 12 else worth)
        return
    with_ids = (s for s in snippets(value, longest=LONGEST_VALUE) if IDENTIFIER in s.values.values())
    for index, snippet in zip(range(3), with_ids, strict=False):
        text = snippet.text if snippet.text == value else f"…{snippet.text.strip('…')}…"
        yield place._replace(path=(*place.path, index), value=text, worth=IDENTIFIER / 2)
