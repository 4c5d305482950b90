"""The running summary of the turns that have left the window."""

import itertools
import re
from collections.abc import Sequence

from budget_plugins.core.calls import Steps
from budget_plugins.core.chat import Message, text_of
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.llms import complete
from budget_plugins.core.tokenizer import Tokenizer
from budget_plugins.packing.policies import Folding
from budget_plugins.packing.turns import RECORD_KEY, result_ids
from budget_plugins.packing.wording import without_passages
from budget_plugins.structure.boundaries import sentences
from budget_plugins.structure.head import head

_PROMPT = (
    "Bring the summary of a conversation up to date with its new turns. Keep every name, number, decision "
    "and open question. Answer with the summary alone, in at most {words} words.\n\n"
    "Summary so far:\n{summary}\n\nNew turns:\n{turns}"
)
_MOST_CALLS = 4  # for one request; a longer backlog, as after a restart, is first folded without the model
_READ_CHARACTERS = 4000  # of a message, by the extractive summarizer
_LINE_TOKENS = 60
_FACT = re.compile(r"\d+|(?<=[^\W\d] )[A-ZÀ-ÞА-Я]\w+")
_COMMITMENT = re.compile(
    r"\b(?:agree|decid|remember|prefer|must|always|never|deadline|my name)", re.IGNORECASE
)


def summarize(policy: Folding, tokenizer: Tokenizer, turns: Sequence[Sequence[Message]]) -> Steps[str]:
    """Summarize these first turns of a conversation, going on from the latest summary that is known."""
    spoken = [[(m["role"], text_of(m)) for m in turn if _is_speech(m)] for turn in turns]
    chain = itertools.accumulate(spoken, lambda key, turn: hash((key, *turn)), initial=hash(tokenizer))
    keys = list(enumerate(chain))
    known = ((count, policy._cache.get(keys[count])) for count in range(len(turns), 0, -1))
    done, summary = next(((count, found) for count, found in known if found is not None), (0, ""))
    batches = [] if policy.summarizer is None else _batches(policy, tokenizer, spoken, done)
    for turn in spoken[done : batches[0][0] if batches else None]:
        summary = _extract(summary, turn, policy.max_tokens, tokenizer)
    for _, end, transcript in batches:
        prompt = _PROMPT.format(
            words=policy.max_tokens * 3 // 5, summary=summary or "(none)", turns=transcript
        )
        answer = yield from complete(policy.summarizer, head(tokenizer, prompt, policy.max_input_tokens))
        if not answer.strip():
            raise InvalidInputError("The summarizer returned no text.")
        summary = head(tokenizer, answer.strip(), policy.max_tokens)
        policy._cache.put(keys[end], summary)
    policy._cache.put(keys[-1], summary)
    return summary


def _is_speech(message: Message) -> bool:
    """Records are left out too: a summary would keep one after it has changed."""
    return message["role"] in ("user", "assistant") and not result_ids(message) and RECORD_KEY not in message


def _batches(
    policy: Folding, tokenizer: Tokenizer, spoken: list[list[tuple[str, str]]], done: int
) -> list[tuple[int, int, str]]:
    """The newest turns after `done`, as (start, end, transcript) within the summarizer's input."""
    room = policy.max_input_tokens - policy.max_tokens - tokenizer.count(_PROMPT) - 8
    batches: list[tuple[int, int, str]] = []
    left = 0
    for index in reversed(range(done, len(spoken))):
        turn = [(role, without_passages(text)) for role, text in spoken[index] if text]
        each = room // max(len(turn), 1) - 4
        text = "".join(f"{role.title()}: {head(tokenizer, said, each)}\n" for role, said in turn)
        cost = tokenizer.count(text)
        if not batches or cost > left:
            if len(batches) == _MOST_CALLS:
                break
            batches.insert(0, (index, index + 1, ""))
            left = room
        batches[0], left = (index, batches[0][1], text + batches[0][2]), left - cost
    return batches


def _extract(summary: str, turn: list[tuple[str, str]], max_tokens: int, tokenizer: Tokenizer) -> str:
    """Add each message's most telling sentence; then the least telling lines go, the oldest first."""
    lines = summary.splitlines()
    for role, text in turn:
        text = without_passages(text)[:_READ_CHARACTERS]
        said = (f"{role.title()}: {' '.join(text[a:b].split())}" for a, b in sentences(text, 0, len(text)))
        best = head(tokenizer, max(said, key=_telling, default=""), min(_LINE_TOKENS, max_tokens))
        if best and best not in lines:
            lines.append(best)
    return _most_telling(lines, max_tokens, tokenizer)


def shortened(summary: str, tokens: int, tokenizer: Tokenizer) -> str:
    """A summary within less than it was written for, without its least telling sentences."""
    if tokenizer.count(summary) <= tokens:
        return summary
    parts = [line[a:b] for line in summary.splitlines() for a, b in sentences(line, 0, len(line))]
    return _most_telling(parts, tokens, tokenizer) or head(tokenizer, summary, tokens)


def _most_telling(lines: list[str], tokens: int, tokenizer: Tokenizer) -> str:
    while lines and tokenizer.count("\n".join(lines)) > tokens:
        lines.remove(min(lines, key=_telling))
    return "\n".join(lines)


def _telling(line: str) -> int:
    """Names, numbers and commitments count, above all the user's own; questions hold few facts."""
    facts = min(len(_FACT.findall(line)), 2) + 3 * bool(_COMMITMENT.search(line))
    return facts + line.startswith("User") - 2 * line.endswith(("?", "？"))
