"""Reports as LlamaIndex instrumentation events."""

from typing import Any

from llama_index.core.instrumentation import get_dispatcher  # type: ignore[attr-defined]
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.events import BaseEvent
from pydantic import Field

from budget_plugins.core.monitor import Monitor, event_data
from budget_plugins.core.report import Report

_dispatcher = get_dispatcher(__name__)


class BudgetReportEvent(BaseEvent):
    """`report` is a `Report.to_dict()`."""

    report: dict[str, Any]

    @classmethod
    def class_name(cls) -> str:
        return "BudgetReportEvent"


class BudgetEventHandler(BaseEventHandler):
    """Feeds every `BudgetReportEvent` to `monitor`, which is by default a new `Monitor`."""

    monitor: Monitor = Field(default_factory=Monitor)

    @classmethod
    def class_name(cls) -> str:
        return "BudgetEventHandler"

    def handle(self, event: BaseEvent, **kwargs: Any) -> None:
        if isinstance(event, BudgetReportEvent):
            self.monitor.record(event.report)


def announce(report: Report, text: Any) -> None:
    _dispatcher.event(BudgetReportEvent(report=event_data(report, text)))
