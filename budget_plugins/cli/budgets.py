"""The arguments that describe a budget."""

import argparse

from budget_plugins.core.budget import Budget
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.tokenizer import DEFAULT_TOKENIZER, Tokenizer

_RESERVE = 1024


def add_budget_arguments(parser: argparse.ArgumentParser, *, needs_reserve: bool = True) -> None:
    add = parser.add_argument
    add("--window", type=int, metavar="N", help="the model's context window, in tokens")
    add("--model", help="take the window and the tokenizer from this model")
    reserve = "for the answer: tokens, or a share such as 0.1"
    reserve += "" if needs_reserve else f" (default: {_RESERVE}, at most a quarter of the window)"
    add("--reserve", type=tokens_or_share, required=needs_reserve, help=reserve)
    add("--margin", type=int, default=0, metavar="N", help="further tokens to leave unused; 200 is common")
    add("--effective", type=float, default=1.0, metavar="SHARE", help="of the window; 0.7 suits open models")
    add("--safety-factor", type=float, metavar="F", help="multiplies counts that are only estimates")
    add("--json", action="store_true", help="print one JSON object")


def tokens_or_share(text: str) -> int | float:
    return int(text) if text.lstrip("-").isdecimal() else float(text)


def budget_of(arguments: argparse.Namespace) -> Budget:
    def reserving(reserve: int | float) -> Budget:
        shared = {name: getattr(arguments, name) for name in ("window", "margin", "effective")}
        counting = {name: getattr(arguments, name) for name in ("tokenizer", "safety_factor")}
        if arguments.model:
            return Budget.for_model(arguments.model, reserve=reserve, **shared, **counting)
        tokenizer = Tokenizer(arguments.tokenizer or DEFAULT_TOKENIZER, safety_factor=arguments.safety_factor)
        return Budget(reserve=reserve, tokenizer=tokenizer, **shared)

    if arguments.window is None and not arguments.model:
        raise InvalidInputError("The window is not known; pass --window or --model.")
    if arguments.reserve is None:
        return reserving(min(_RESERVE, reserving(0).limit // 4))
    return reserving(arguments.reserve)
