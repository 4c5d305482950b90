"""What a `Monitor` keeps of each of its latest reports."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from budget_plugins.core.report import cause_in_format_1


class RequestSummary(NamedTuple):
    """As much of a report as the view needs. Its size does not grow with the number of inputs."""

    tokens: int
    limit: int
    sections: Mapping[str, int]
    cuts: Mapping[tuple[str, str, str], int]  # the number of inputs by section, status and cause


def summarize(report: Mapping[str, Any]) -> RequestSummary:
    """Takes a report's `to_dict()`, which is also what callbacks receive."""
    cuts = Counter(
        (
            entry["section"],
            entry["status"],
            entry.get("cause") or cause_in_format_1(entry["status"], entry["reason"]),
        )
        for entry in report["entries"]
        if entry["status"] not in ("kept", "merged")
    )
    return RequestSummary(report["tokens"], report["limit"], dict(report["sections"]), cuts)
