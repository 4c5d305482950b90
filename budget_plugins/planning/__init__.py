"""Calculators for chunk size, k and dialogue length. docs/planning.md is the manual."""

from budget_plugins.planning.dialogue import Headroom, Lever, headroom
from budget_plugins.planning.plans import Plan, plan

__all__ = ["Headroom", "Lever", "Plan", "headroom", "plan"]
