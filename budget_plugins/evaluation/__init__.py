"""Measure chunking, retrieval and budgets on your own documents. docs/evaluation.md is the manual."""

from budget_plugins.evaluation.auditing import Audit, audit
from budget_plugins.evaluation.curves import Sweep
from budget_plugins.evaluation.dataset import Dataset, Question
from budget_plugins.evaluation.loading import load_dataset
from budget_plugins.evaluation.needle import Probe, probe
from budget_plugins.evaluation.scoring import Evaluation, evaluate
from budget_plugins.evaluation.sweeping import sweep

__all__ = [
    "Audit",
    "Dataset",
    "Evaluation",
    "Probe",
    "Question",
    "Sweep",
    "audit",
    "evaluate",
    "load_dataset",
    "probe",
    "sweep",
]
