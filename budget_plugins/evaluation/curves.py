"""The result of a sweep: how quality rises with the budget."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from budget_plugins.core.checks import check_choice, check_number, import_extra
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.evaluation.display import Displayed, Table, data_frame, percent

FAILURES = NOT_RETRIEVED, DROPPED, ANSWERED_WRONGLY = "not_retrieved", "dropped", "answered_wrongly"

_METRICS = ("recall", "recall_low", "recall_p10", "correctness", "correctness_low", "citation_accuracy")


class Trial(NamedTuple):
    """One question at one setting. `retrieved` and `recall` are shares of its evidence."""

    budget: int
    chunk_size: int | None
    chunk_overlap: int | None
    query: str
    corpus: str
    tokens: int
    retrieved: float
    recall: float
    failure: str | None
    reply: str | None = None
    correct: bool | None = None
    citation_accuracy: float | None = None
    latency: float | None = None
    cost: float | None = None
    error: str | None = None


class Point(NamedTuple):
    """One setting over all the questions. `_low` and `_high` bound a 95% confidence interval of a mean."""

    budget: int
    chunk_size: int | None
    chunk_overlap: int | None
    tokens: float
    recall: float
    recall_low: float
    recall_high: float
    recall_p10: float
    correctness: float | None
    correctness_low: float | None
    correctness_high: float | None
    citation_accuracy: float | None
    latency: float | None
    cost: float | None
    not_retrieved: int
    dropped: int
    answered_wrongly: int
    errors: int


@dataclass(frozen=True, repr=False)
class Sweep(Displayed):
    """`points` has a row for each setting, and `trials` one for each question at each setting."""

    points: tuple[Point, ...]
    trials: tuple[Trial, ...]

    def smallest_budget(self, target: float, *, metric: str = "recall") -> Point | None:
        """The best setting at the smallest budget tried that reaches `target`, or None if none does."""
        check_number("target", target, least=0, most=1)
        return next((p for p in self._best(metric) if getattr(p, metric) >= target - 1e-9), None)

    def knee(self, *, metric: str = "recall") -> Point | None:
        """Where more budget stops paying: the point furthest above the line between the curve's ends.

        None if the curve has no bend, or fewer than three budgets.
        """
        best = self._best(metric)
        budgets, values = [p.budget for p in best], [getattr(p, metric) for p in best]
        above = values - np.interp(budgets, [budgets[0], budgets[-1]], [values[0], values[-1]])
        return best[int(above.argmax())] if above.max() > 1e-9 else None

    def to_dict(self) -> dict[str, Any]:
        return {name: [row._asdict() for row in rows] for name, rows in vars(self).items()}

    def to_dataframe(self, *, trials: bool = False) -> Any:
        """The points, or else the trials."""
        return data_frame(self.trials if trials else self.points)

    def plot(self, *, metric: str = "recall", ax: Any = None) -> Any:
        """Draw `metric` against the budget, a line for each chunking, and return matplotlib's Axes."""
        knee = self.knee(metric=metric)
        ax = ax or import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
        lines = defaultdict(list)
        for point in self._measured(metric):
            lines[_chunking(point)].append(point)
        for label, points in lines.items():
            budgets = [point.budget for point in points]
            (line,) = ax.plot(budgets, [getattr(p, metric) for p in points], marker="o", label=label)
            if f"{metric}_high" in Point._fields:
                band = ([getattr(p, f"{metric}_{side}") for p in points] for side in ("low", "high"))
                ax.fill_between(budgets, *band, color=line.get_color(), alpha=0.12, linewidth=0)
        if knee:
            ax.axvline(knee.budget, color="gray", linestyle=":", label=f"knee: {knee.budget:,} tokens")
        ax.set(xlabel="budget (prompt tokens)", ylabel=metric.replace("_", " "), ylim=(None, 1.02))
        ax.legend(title="chunk size / overlap")
        return ax

    def _measured(self, metric: str) -> list[Point]:
        check_choice("metric", metric, _METRICS)
        if points := [point for point in self.points if getattr(point, metric) is not None]:
            return points
        raise InvalidInputError(f"{metric} was not measured; sweep with answer=.")

    def _best(self, metric: str) -> list[Point]:
        """The best setting at each budget, smallest budget first."""
        best: dict[int, Point] = {}
        for point in sorted(self._measured(metric), key=lambda p: (p.budget, -getattr(p, metric))):
            best.setdefault(point.budget, point)
        return list(best.values())

    def _blocks(self) -> list[str | Table]:
        head = ["size/overlap", "budget", "recall", "95% interval", "10th pct.", "not retrieved", "dropped"]
        rows: list[Sequence[object]] = [
            (
                *(_chunking(p), p.budget, percent(p.recall), f"{p.recall_low:.1%} to {p.recall_high:.1%}"),
                *(percent(p.recall_p10), p.not_retrieved, p.dropped),
            )
            for p in self.points
        ]
        blocks: list[str | Table] = [
            f"Evidence that reaches the prompt, over {len(self.trials) // len(self.points):,} questions",
            Table(head, rows),
        ]
        if answered := [p for p in self.points if p.correctness is not None]:
            head = [*head[:2], "correct", "answered wrongly", "citations", "latency", "cost", "errors"]
            rows = [
                (
                    *(_chunking(p), p.budget, percent(p.correctness), p.answered_wrongly),
                    *(percent(p.citation_accuracy), f"{p.latency:.2f} s"),
                    *("" if p.cost is None else f"${p.cost:.5f}", p.errors),
                )
                for p in answered
            ]
            blocks.append(Table(head, rows))
        if knee := self.knee():
            blocks.append(
                f"The knee is at {knee.budget:,} tokens: {knee.recall:.1%} recall with {_chunking(knee)}."
            )
        return blocks


def point_of(trials: Sequence[Trial]) -> Point:
    def measured(name: str) -> list[float]:
        return [value for trial in trials if (value := getattr(trial, name)) is not None]

    recalls, marks = measured("recall"), measured("correct")
    failures = Counter(trial.failure for trial in trials)
    return Point._make(
        [
            *trials[0][:3],
            fmean(measured("tokens")),
            *_mean_and_interval(recalls),
            float(np.percentile(recalls, 10)),
            *(_mean_and_interval(marks) if marks else [None] * 3),
            *(fmean(own) if (own := measured(n)) else None for n in ("citation_accuracy", "latency", "cost")),
            *(failures[cause] for cause in FAILURES),
            len(measured("error")),
        ]
    )


def _mean_and_interval(values: Sequence[float]) -> tuple[float, float, float]:
    """Wilson's interval, which holds for any score from 0 to 1 and does not vanish if all scores agree."""
    mean, z, count = fmean(values), 1.96, len(values)
    centre = (mean + z * z / (2 * count)) / (1 + z * z / count)
    half = z * (mean * (1 - mean) / count + z * z / (4 * count * count)) ** 0.5 / (1 + z * z / count)
    return mean, max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half))


def _chunking(point: Point) -> str:
    return "as indexed" if point.chunk_size is None else f"{point.chunk_size}/{point.chunk_overlap}"
