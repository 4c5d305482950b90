"""Nested blocks, looked up by position."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from budget_plugins.structure.blocks import Block

_ROOT = -1
_LONGEST_LEAD_IN = 200  # characters


class Tree:
    """Takes blocks in the order in which they open, with their depths."""

    def __init__(self, text: str, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        self._children: dict[int, list[int]] = {_ROOT: []}
        above = [_ROOT]
        for index, block in enumerate(blocks):
            above[block.depth + 1 :] = [index]
            self._children.setdefault(above[-2], []).append(index)
        self._ends = sorted({b.end for b in blocks} - {b.end for b in blocks if _introduces(text, b)})

    def around(self, position: int) -> Iterator[Block]:
        """The blocks that a cut at `position` would part, outermost first."""
        parent = _ROOT
        while parent in self._children and (found := self._overlapping(parent, position, position)):
            parent = self._children[parent][found[0]]
            yield self.blocks[parent]

    def path(self, start: int, end: int) -> tuple[list[Block], Iterator[Block]]:
        """The blocks that have a range to themselves, outermost first, and those that share it below them."""
        parent, path = _ROOT, []
        while len(found := self._overlapping(parent, start, end)) == 1:
            parent = self._children[parent][found[0]]
            path.append(self.blocks[parent])
        return path, (self.blocks[self._children[parent][place]] for place in found)

    def end_before(self, position: int) -> int:
        """Where the last block that is finished at `position` ends; 0 if none is."""
        index = bisect_right(self._ends, position)
        return self._ends[index - 1] if index else 0

    def ends(self, low: int, high: int) -> list[int]:
        return self._ends[bisect_right(self._ends, low) : bisect_right(self._ends, high)]

    def _overlapping(self, parent: int, start: int, end: int) -> range:
        """The places, among the parent's children, of those that reach into the range."""
        children, blocks = self._children.get(parent, ()), self.blocks
        first = bisect_right(children, start, key=lambda index: blocks[index].end)
        return range(first, bisect_left(children, end, first, key=lambda index: blocks[index].start))


def _introduces(text: str, block: Block) -> bool:
    """Whether the block belongs with the one after it, so that its end is no place to cut."""
    if block.kind == "paragraph" and block.end - block.start <= _LONGEST_LEAD_IN:
        return text.endswith((":", "：", ":</p>"), 0, block.end)
    return block.kind in ("heading", "table_head", "term")
