"""Retrieving for a message that means little without the conversation before it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import Any

from budget_plugins.core.calls import Steps
from budget_plugins.core.documents import as_passage, listed, record_of
from budget_plugins.core.llms import complete
from budget_plugins.scoring.conversation import with_context

# Reciprocal rank fusion usually adds 60, which favours what both searches rank low over what one ranks first.
# Here one of the two is often far off, so the best of each must stay near the top.
_RANK_OFFSET = 2
_CONDENSE = (
    "Here is the end of a conversation, and the user's next message. Rewrite that message as one search "
    "query that can be understood without the conversation. Keep its language, and reply with "
    "the query only.\n\nConversation:\n{context}\n\nMessage:\n{message}\n\nQuery:"
)


def search_in_context(
    search: Callable[[str], Steps[Any]], message: str, context: str, notes: list[str]
) -> Steps[list[Any]]:
    """Search with the message alone and with its context, and fuse the two rankings.

    The second search is our own idea, so its failure is added to `notes` and does not end the turn.
    """
    alone = listed("candidates", (yield from search(message)))
    if not context:
        return alone
    try:
        in_context = listed("candidates", (yield from search(with_context(message, context))))
    except Exception as error:  # a store may limit the length or the syntax of a query
        notes.append(f"the search with the conversation failed with {type(error).__name__}, and was left out")
        return alone
    items: dict[Hashable, Any] = {}
    scores: defaultdict[Hashable, float] = defaultdict(float)
    for ranking in (alone, in_context):
        copies: Counter[Hashable] = Counter()  # within one ranking they stay apart, for selection to report
        for rank, item in enumerate(ranking):
            copies[identity := _identity(item)] += 1
            items.setdefault(key := (identity, copies[identity]), item)
            scores[key] += 1 / (_RANK_OFFSET + rank)
    best_first = sorted(items, key=lambda key: -scores[key])
    return [items[key] for key in best_first[: max(len(alone), len(in_context))]]


def condensed(llm: Any, message: str, context: str) -> Steps[str]:
    """The message as the user's model rewrites it to stand alone."""
    if not context:
        return message
    return (yield from complete(llm, _CONDENSE.format(context=context, message=message))).strip() or message


def _identity(item: Any) -> Hashable:
    """Not by id, which some retrievers make anew for each search. A picture has nothing else."""
    passage = as_passage(item)
    return passage.render() or passage.id, passage.source, passage.start, record_of(passage)
