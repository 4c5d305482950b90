"""The units of code and of data. A block stays whole if it can; else its parts stand under its first line."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from budget_plugins.selection.pieces import lines_of
from budget_plugins.selection.units import LONGEST_BLOCK, LONGEST_RECORD, LONGEST_SENTENCE, UnitList
from budget_plugins.structure import indentation
from budget_plugins.structure.blocks import Block, trimmed

_CLOSING = re.compile(r"[\W_]++|end|fi|done|esac")
_JSON_KEY = re.compile(r'"[^"\n]++": ')
_LONGEST_NAMING_MEMBER = 80  # characters


class Node(NamedTuple):
    block: Block
    children: list["Node"]


def tree_of(blocks: Sequence[Block]) -> list[Node]:
    levels: list[list[Node]] = [[]]
    for block in blocks:
        del levels[block.depth + 1 :]
        levels[-1].append(node := Node(block, []))
        levels.append(node.children)
    return levels[0]


def add_code(found: UnitList, node: Node, under: int) -> None:
    block, children = node
    start, most_bytes = (
        found.with_indentation(block.start),
        LONGEST_RECORD if block.kind == "record" else LONGEST_BLOCK,
    )
    has_methods = any(child.block.kind == "definition" for child in children)
    if not has_methods and found.holds(start, block.end, most_bytes):
        found.add(start, block.end, "line" if block.kind == "statement" and not children else "block", under)
    elif children := children or (_inside_fence(found.text, block) if block.kind == "code" else []):
        _add_parts(found, block, children, under)
    else:
        found.add_lines(start, block.end, under)


def _add_parts(found: UnitList, block: Block, children: Sequence[Node], under: int) -> None:
    text, position = found.text, block.start
    opening = inner = under
    for place, child in enumerate(children):
        start, end = trimmed(text, position, max(position, child.block.start))
        if start < end and found.holds(start, end, LONGEST_SENTENCE):  # the first line, or one like "else:"
            inner = found.add(found.with_indentation(start), end, "opening", opening)
            opening = opening if place else inner
        elif start < end:
            found.add_lines(start, end, inner)
        add_code(found, child, inner)
        if not place and _names_its_record(text, child):
            inner = len(found.units) - 1
        position = child.block.end
    start, end = trimmed(text, position, max(position, block.end))
    if opening != under and _CLOSING.fullmatch(text, start, end):
        closing = found.add(found.with_indentation(start), end, "closing", opening)
        found.units[opening] = found.units[opening]._replace(closed_by=closing)
    else:
        found.add_lines(start, end, inner)


def _names_its_record(text: str, first_member: Node) -> bool:
    """A short first member, such as an id, usually says which record this is."""
    kind, start, end, key, *_ = first_member.block
    is_member = bool(key if kind == "record" else _JSON_KEY.match(text, start))  # a fragment has no records
    return is_member and not first_member.children and end - start < _LONGEST_NAMING_MEMBER


def _inside_fence(text: str, fence: Block) -> list[Node]:
    """The blocks of the code between the fence lines, either of which a chunk may lack."""
    lines = lines_of(text, fence.start, fence.end)
    opens, closes = (text.startswith(("```", "~~~"), start) for start, _ in (lines[0], lines[-1]))
    start, end = lines[0][1] if opens else fence.start, lines[-1][0] if closes else fence.end
    inside = indentation.read(text[start:end])
    return tree_of([block._replace(start=block.start + start, end=block.end + start) for block in inside])
