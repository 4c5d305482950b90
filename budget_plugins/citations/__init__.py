"""Citations that resolve to the source, and checks that they support the answer."""

from budget_plugins.citations.blocks import AnthropicSelector, BlockSelection
from budget_plugins.citations.citation import Citation
from budget_plugins.citations.judges import NLIJudge
from budget_plugins.citations.locations import resolve_anthropic
from budget_plugins.citations.markers import resolve
from budget_plugins.citations.quotes import verify_quote
from budget_plugins.citations.scoring import CitationScores, Verdict, ascore_citations, score_citations

__all__ = [
    "AnthropicSelector",
    "BlockSelection",
    "Citation",
    "CitationScores",
    "NLIJudge",
    "Verdict",
    "ascore_citations",
    "resolve",
    "resolve_anthropic",
    "score_citations",
    "verify_quote",
]
