import re
from types import SimpleNamespace

import pytest

from budget_plugins import Budget, InvalidInputError, Monitor, Packer, show
from tests.display.page import Page


def conversation(turns):
    history, requests = [], []
    for turn in range(turns):
        query = f"What grows in bed {turn}?"
        requests.append(Packer(Budget(120, reserve=0)).pack(system="Be brief.", query=query, history=history))
        history += [{"role": "user", "content": query}, {"role": "assistant", "content": "Leeks. " * 8}]
    return requests


def rows(shown):
    return [Page(row) for row in re.findall(r"<tr.*?</tr>", shown._repr_html_())[1:]]


def test_each_request_has_its_sections_and_what_was_cut():
    requests = conversation(6)
    for packed, row in zip(requests, rows(show(requests)), strict=True):
        sizes = {**packed.report.sections, "free": 120 - packed.tokens}
        assert row.bar == {f"{name}: {n}": pytest.approx(n / 1.2, abs=0.01) for name, n in sizes.items() if n}
        dropped = sum(entry.status == "dropped" for entry in packed.report.entries)
        assert re.findall(r"history: (\d+) dropped for room", row.text) == [str(dropped)] * bool(dropped)
    assert dropped


def test_reports_their_dicts_responses_and_a_monitor_show_the_same():
    reports, monitor = [packed.report for packed in conversation(5)], Monitor()
    for report in reports:
        monitor.record(report)
    responses = [SimpleNamespace(source_nodes=[], metadata={"budget_report": report}) for report in reports]
    for items in (reports, (report.to_dict() for report in reports), responses):
        assert show(items)._repr_html_() == monitor._repr_html_()
    with pytest.raises(InvalidInputError, match="Only some"):
        show([*reports, "a chunk"])


def test_a_long_conversation_shows_its_latest_requests_under_their_own_numbers():
    shown = show(conversation(1) * 100)
    assert [row.runs[0].text for row in rows(shown)] == [str(number) for number in range(61, 101)]
    assert "60 earlier requests not shown" in Page(shown).text
    assert Page(Monitor()).text.startswith("0 requests")
