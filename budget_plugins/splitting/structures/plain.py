"""Plain text, whole or one sentence at a time."""

import itertools
import re

from budget_plugins.splitting.outline import Outline, Reading, Unit
from budget_plugins.structure.boundaries import sentences

_LIST_ITEM = re.compile(r"\n(?=[ \t]{0,16}(?:[-*+•]|\d{1,2}[.)]) )")


def outline(reading: Reading) -> Outline:
    return Outline([Unit(0, len(reading.text))])


def sentence_outline(reading: Reading) -> Outline:
    text = reading.text
    stretches = itertools.pairwise([0, *(item.start() for item in _LIST_ITEM.finditer(text)), len(text)])
    units = (Unit(*sentence) for low, high in stretches for sentence in sentences(text, low, high))
    return Outline(units, parent_units=[Unit(0, len(text))])
