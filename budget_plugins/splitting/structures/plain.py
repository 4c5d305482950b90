"""Plain text, whole or one sentence at a time."""

from budget_plugins.splitting.boundaries import sentences
from budget_plugins.splitting.outline import Outline, Unit


def outline(text: str) -> Outline:
    return Outline([Unit(0, len(text))])


def sentence_outline(text: str) -> Outline:
    return Outline(Unit(start, end) for start, end in sentences(text, 0, len(text)))
