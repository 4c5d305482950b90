"""Reports as LangChain custom events."""

from typing import Any

from langchain_core.callbacks import AsyncCallbackManager, BaseCallbackHandler, CallbackManager

from budget_plugins.core.calls import Call
from budget_plugins.core.monitor import EVENT_NAME, Monitor, event_data
from budget_plugins.core.report import Report


class BudgetCallbackHandler(BaseCallbackHandler):
    """Feeds every `budget_report` event to a `Monitor`."""

    run_inline = True

    def __init__(self, monitor: Monitor | None = None) -> None:
        self.monitor = monitor or Monitor()

    def on_custom_event(self, name: str, data: Any, **kwargs: Any) -> None:
        if name == EVENT_NAME:
            self.monitor.record(data)


def announcement(callbacks: Any, report: Report, text: Any) -> Call:
    """Send a report to these callbacks. `dispatch_custom_event` would raise outside a chain."""

    def send(kind: Any) -> Any:
        manager = kind.configure(callbacks)
        data = event_data(report, text) if manager.handlers else None
        return manager.on_custom_event(EVENT_NAME, data, run_id=manager.parent_run_id)

    return Call(lambda: send(CallbackManager), lambda: send(AsyncCallbackManager))
