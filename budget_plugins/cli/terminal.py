"""Output in which users' text stays text."""

import io
import json
import re
import sys

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _harmless(text: str) -> str:
    return _CONTROLS.sub(lambda match: f"\\u{ord(match.group()):04x}", text)


def show(text: str) -> None:
    """Print a result. A terminal would obey control characters; a pipe gets the text as it is."""
    print(_harmless(text) if sys.stdout.isatty() else text)


def show_json(value: object) -> None:
    print(_harmless(json.dumps(value, ensure_ascii=False, default=str)))


def say(message: str) -> None:
    """One line on stderr."""
    print(_harmless(message).replace("\n", "\\n"), file=sys.stderr)
