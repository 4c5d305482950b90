"""The mark that closes a shortened result."""

from budget_plugins.packing.shortening.cutter import with_note
from budget_plugins.packing.shortening.json_text import quoted


def marked(start: str, note: str, *, as_json: bool) -> str:
    """The start of a result, if any, and the note. What stands for JSON is JSON."""
    if not as_json:
        return with_note(start, note)
    return f'{{"note":{quoted(note)},"start":{quoted(start)}}}' if start else f'{{"note":{quoted(note)}}}'
