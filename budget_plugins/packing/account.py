"""The report of one pack."""

from collections.abc import Mapping, Sequence

from budget_plugins.core.chat import Message, estimated_parts
from budget_plugins.core.report import Entry, Report
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing.request import Filled, Request
from budget_plugins.packing.turns import Line


def report_of(
    request: Request,
    tokenizer: Tokenizer,
    limit: int,
    messages: Sequence[Message],
    tokens: int,
    fixed: Mapping[str, int],
    filled: Filled,
    required: Sequence[Line],
    selected: Sequence[Entry],
) -> Report:
    sections = {
        **fixed,
        **{name: filled.tokens[name] for name in ("passages", "history", "memory", "results")},
    }
    # Parts counted apart miss the joined count by a few tokens, which the largest absorbs.
    sections[max(sections, key=sections.__getitem__)] += tokens - sum(sections.values())
    given = {
        "system": bool(request.system or (request.is_templated and fixed["system"])),
        "query": bool(request.query),
        "tools": len(request.tools),
    }
    entries = [
        Entry(name, position, "kept", "required") for name, n in given.items() for position in range(n)
    ]
    estimates = estimated_parts(tokenizer, messages, request.tools)
    return Report(
        limit=limit,
        tokens=tokens,
        sections={name: size for name, size in sections.items() if size},
        entries=(*entries, *selected, *_message_entries(request, filled, required)),
        tokenizer=tokenizer.name,
        estimated=tokenizer.estimated or bool(estimates),
        safety_factor=tokenizer.safety_factor,
        notes=(*request.notes, *filled.past.notes, *(f"estimated: {part}" for part in estimates)),
    )


def _message_entries(request: Request, filled: Filled, required: Sequence[Line]) -> list[Entry]:
    folded, count = filled.past.folded, len(request.messages)
    first_step = count - len(request.steps)
    entries = [
        Entry("history", position, "rewritten", "folded into the summary") for position in range(folded)
    ]
    entries += (Entry("history", at, "dropped", "an older turn") for at in range(folded, first_step))
    entries += (Entry("results", at, "dropped", "an earlier step") for at in range(first_step, count))
    for position, _, status, reason in (*required, *filled.past.lines, *filled.steps):
        if position >= 0:
            entries[position] = Entry(entries[position].section, position, status, reason)
    return entries
