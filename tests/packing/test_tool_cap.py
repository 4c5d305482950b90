import pytest

from budget_plugins import Budget, BudgetExceededError, Packer, Section
from tests.packing.dialects import answer, step, user
from tests.recount import framed
from tests.texts import prose

TOOLS = [{"name": f"tool_{n}", "description": prose(n, 3)} for n in range(120)]
TOOLS[70] = {"name": "bookZeppelin", "description": "Reserve a seat on an airship."}
ASKED = user("Please book me a zeppelin.")


def pack(history, tools=TOOLS, cap=600, **settings):
    packer = Packer(Budget(8000, reserve=100), sections={"tools": Section(cap=cap)}, **settings)
    packed = packer.pack(history=history, tools=tools)
    assert framed([], tools=packed.tools) <= packed.report.sections["tools"] <= cap
    return packed


def names(packed):
    return [tool.get("name") for tool in packed.tools]


def test_with_no_cap_all_are_sent():
    assert Packer(Budget(8000, reserve=100)).pack(history=[ASKED], tools=TOOLS).tools == TOOLS


def test_the_best_are_sent_in_their_given_order_and_the_rest_are_reported():
    packed = pack([ASKED])
    assert "bookZeppelin" in names(packed)
    assert packed.tools == [tool for tool in TOOLS if tool in packed.tools]
    kept = [
        entry.id for entry in packed.report.entries if entry.section == "tools" and entry.status == "kept"
    ]
    assert kept == names(packed)


def test_a_follow_up_that_names_no_tool_keeps_the_conversations():
    assert "bookZeppelin" in names(pack([ASKED, answer("For today?"), user("Yes, do it.")]))


def test_pinned_called_and_built_in_tools_stay():
    history = [user("Hello."), *step("tool_99", {}, "ok"), answer("Done."), ASKED]
    packed = pack(history, [*TOOLS, {"type": "web_search"}], pinned_tools=["tool_110"])
    assert {"tool_99", "tool_110", None} <= set(names(packed))


def test_within_a_turn_the_set_only_grows():
    first = names(pack([ASKED], cap=2000))
    later = names(pack([ASKED, *step("tool_119", {}, prose(5, 20))], cap=2000))
    assert set(later) - set(first) == {"tool_119"}
    assert set(first) < set(later)


def test_pinned_tools_above_the_cap_are_an_error():
    with pytest.raises(BudgetExceededError, match="Pin fewer tools"):
        pack([ASKED], pinned_tools=[tool["name"] for tool in TOOLS])
