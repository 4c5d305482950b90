"""Making a tool's result smaller in the way that suits its kind."""

from budget_plugins.packing.shortening.cutter import Shortened
from budget_plugins.packing.shortening.json_text import without_json_space
from budget_plugins.packing.shortening.shortener import ResultShortener
from budget_plugins.packing.shortening.stubs import stub

__all__ = ["ResultShortener", "Shortened", "stub", "without_json_space"]
