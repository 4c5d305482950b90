"""What a follow-up such as "And the second one?" refers to."""

import itertools
import re
from collections.abc import Iterable

_MOST_MESSAGES = 12  # looked at, so that a long run of tool calls costs nothing
_QUESTIONS = 2
_LONGEST_MESSAGE = 300  # characters; a message names its subject near its start
_SHORTEST_FULL_QUESTION = 25  # bytes, which follow words across scripts
_REFERS_BACK = re.compile(
    r"\A(?:and|(?:what|how) about)\b|\b(?:its?|they|them|their|he|she|hi[ms]|her|these|those|ones?)\b"
    r"|\b(?:that|this)\W*\Z",
    re.IGNORECASE,
)


def recent_context(newest_first: Iterable[tuple[str, str]]) -> str:
    """The user's last questions and the last answer, from the `(role, text)` of the earlier messages."""
    wanted, said = {"user": _QUESTIONS, "assistant": 1}, []
    for role, text in itertools.islice(newest_first, _MOST_MESSAGES):
        if wanted.get(role) and text.strip():
            wanted[role] -= 1
            said.append(text.strip()[:_LONGEST_MESSAGE])
        if not wanted["user"]:
            break
    return "\n".join(reversed(said))


def with_context(message: str, context: str) -> str:
    """One query of both. The message stands twice, so that the longer context does not drown it."""
    return f"{message}\n{context}\n{message}"


def query_for_a_model(message: str, context: str) -> str:
    """A model that ranks is asked only once, so it gets the context only if the message seems to need it."""
    is_short = len(message.encode("utf-8", "replace")) < _SHORTEST_FULL_QUESTION
    return (
        f"{context}\n{message}"
        if message and context and (is_short or _REFERS_BACK.search(message))
        else message
    )
