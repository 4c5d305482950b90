"""What a follow-up such as "And the second one?" refers to."""

import itertools
from collections.abc import Iterable

_MOST_MESSAGES = 12  # looked at, so that a long run of tool calls costs nothing
_QUESTIONS = 2
_LONGEST_MESSAGE = 400  # characters; a message names its subject near its start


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
