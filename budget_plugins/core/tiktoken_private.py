"""The one place that leans on tiktoken's internals. If they move, its public API does the counting."""

import re
import types
from collections.abc import Callable
from typing import Any

_POSSESSIVE = re.compile(r"(?:(?<=[?*+])|(?<=\d}))\+")


def offline_encoding(name: str, ranks: Callable[[], dict[bytes, int]]) -> Any | None:
    """tiktoken's own definition of the encoding, run with a loader that gives these ranks; None if it fails.

    Its usual loader is steered only through os.environ, which other threads share.
    """
    import tiktoken

    try:
        from tiktoken_ext import openai_public

        define = getattr(openai_public, name)
        if "load_tiktoken_bpe" not in define.__code__.co_names:
            return None  # it would download the vocabulary
        scope = define.__globals__ | {"load_tiktoken_bpe": lambda *_, **__: ranks()}
        definition = types.FunctionType(define.__code__, scope)()
        return tiktoken.Encoding(**definition | {"pat_str": quicker(definition["pat_str"])})
    except (ImportError, AttributeError, KeyError, TypeError, ValueError):
        return None


def quicker(pattern: str) -> str:
    """The same matches, with all that needs no backtracking in one group, which tiktoken runs as a DFA.

    In these patterns nothing could match what a possessive quantifier holds on to, so greedy ones do as well.
    """
    regular, lookahead, rest = pattern.partition(r"|\s+(?!\S)")
    return f"(?:{_POSSESSIVE.sub('', regular)}){lookahead}{rest}"
