"""`budget-plugins pack`: split, retrieve with BM25, and print a prompt that fits."""

import argparse
from typing import Any

from budget_plugins.cli.inputs import add_document_arguments, documents, passage_json
from budget_plugins.cli.terminal import say, show, show_json
from budget_plugins.core.budget import Budget
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.tokenizer import DEFAULT_TOKENIZER, Tokenizer
from budget_plugins.packing.ordering import ORDERS
from budget_plugins.packing.packer import Packer
from budget_plugins.splitting.splitter import Splitter

_SYSTEM = "Answer from the passages alone, and cite them by number, as in [1]."
_RESERVE = 1024


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "pack", help="print a prompt that answers a query from documents, within a window"
    )
    add_document_arguments(parser)
    add = parser.add_argument
    add("--query", required=True, help="the question")
    add("--window", type=int, metavar="N", help="the model's context window, in tokens")
    add("--model", help="take the window and the tokenizer from this model")
    add(
        "--reserve",
        type=tokens_or_share,
        help="for the answer: tokens or a share (default: 1024, at most a quarter)",
    )
    add("--margin", type=int, default=0, metavar="N", help="further tokens to leave unused")
    add("--effective", type=float, default=1.0, metavar="SHARE", help="the share of the window to use")
    add(
        "--safety-factor",
        type=float,
        metavar="F",
        help="multiplies counts, for a model with no public tokenizer",
    )
    add("--system", default=_SYSTEM, help="the system prompt")
    add("--strategy", default="auto", choices=("auto", "whole", "truncate", "excerpt"))
    add("--order", default="best_last", choices=list(ORDERS))
    add("--json", action="store_true", help="print messages, passages and report as one JSON object")
    parser.set_defaults(run=run)


def tokens_or_share(text: str) -> int | float:
    return int(text) if text.lstrip("-").isdecimal() else float(text)


def run(arguments: argparse.Namespace) -> None:
    from budget_plugins.selection.keyword_index import KeywordIndex

    if not arguments.query.strip():
        raise InvalidInputError("--query is empty; pass the question.")
    budget = _budget(arguments)
    splitter = Splitter(
        arguments.chunk_size,
        arguments.chunk_overlap,
        structure=arguments.structure,
        tokenizer=budget.tokenizer,
    )
    chunks = list(splitter.split_all(documents(arguments.paths, arguments.encoding)))
    found = KeywordIndex(chunks).search(arguments.query, max(100, budget.limit // 50))
    packer = Packer(budget, strategy=arguments.strategy, order=arguments.order)
    packed = packer.pack(system=arguments.system, query=arguments.query, passages=found)
    if arguments.json:
        passages = [passage_json(passage) for passage in packed.passages]
        show_json(
            {
                "messages": packed.messages,
                "passages": passages,
                "tokens": packed.tokens,
                "report": packed.report.to_dict(),
            }
        )
        return
    show("\n\n".join(message["content"] for message in packed.messages))
    for line in [
        *str(packed.report).splitlines(),
        f"  BM25 retrieved {len(found):,} of {len(chunks):,} chunks",
    ]:
        say(line)


def _budget(arguments: argparse.Namespace) -> Budget:
    def with_reserve(reserve: int | float) -> Budget:
        shared = {"reserve": reserve, "margin": arguments.margin, "effective": arguments.effective}
        if arguments.model:
            overrides = {name: getattr(arguments, name) for name in ("window", "tokenizer", "safety_factor")}
            return Budget.for_model(arguments.model, **shared, **overrides)
        tokenizer = Tokenizer(arguments.tokenizer or DEFAULT_TOKENIZER, safety_factor=arguments.safety_factor)
        return Budget(arguments.window, tokenizer=tokenizer, **shared)

    if arguments.window is None and not arguments.model:
        raise InvalidInputError("The window is not known; pass --window or --model.")
    if arguments.reserve is not None:
        return with_reserve(arguments.reserve)
    return with_reserve(min(_RESERVE, with_reserve(0).limit // 4))
