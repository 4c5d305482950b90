"""Chunks that keep their context: contextual retrieval and late chunking."""

from budget_plugins.enrichment.contextualizer import Contextualizer
from budget_plugins.enrichment.cost import CostEstimate
from budget_plugins.enrichment.late import LateChunker

__all__ = ["Contextualizer", "CostEstimate", "LateChunker"]
