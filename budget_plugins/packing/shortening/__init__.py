"""Making a tool's result smaller in the way that suits its kind."""

from budget_plugins.packing.shortening.cutter import Marker, Shortened, default_marker
from budget_plugins.packing.shortening.json_text import without_json_space
from budget_plugins.packing.shortening.shortener import ResultShortener
from budget_plugins.packing.shortening.stubs import stub

__all__ = ["Marker", "ResultShortener", "Shortened", "default_marker", "stub", "without_json_space"]
