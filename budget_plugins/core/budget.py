"""How many tokens a prompt may take."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from budget_plugins.core.checks import check_int, check_number
from budget_plugins.core.errors import InvalidInputError, UnknownModelError
from budget_plugins.core.models import encoding_of, local_tokenizer_of, name_of, window_of
from budget_plugins.core.tokenizer import (
    DEFAULT_TOKENIZER,
    ESTIMATE_SAFETY_FACTOR,
    Tokenizer,
    TokenizerLike,
    as_tokenizer,
)


def share_of(total: int, share: float) -> Fraction:
    """Exact, because 100 * 0.29 is 28.999… in floating point."""
    return total * Fraction(str(float(share)))


@dataclass(frozen=True, init=False)
class Budget:
    """A model's window, less what must stay free.

    Args:
        window: The model's nominal context window, in tokens.
        reserve: Room for the answer: tokens, or a share of `window` strictly between 0 and 1.
            The attribute of the same name is always in tokens.
        margin: Further tokens to leave unused.
        effective: The share of the window that the model uses well.
        tokenizer: How to count; see `Tokenizer`.
    """

    window: int
    reserve: int
    margin: int
    effective: float
    tokenizer: Tokenizer

    def __init__(
        self,
        window: int,
        *,
        reserve: int | float,
        margin: int = 0,
        effective: float = 1.0,
        tokenizer: TokenizerLike = DEFAULT_TOKENIZER,
    ) -> None:
        window = check_int("window", window, least=1)
        if isinstance(reserve, float):
            if not 0 < reserve < 1:
                raise InvalidInputError(
                    f"reserve is {reserve!r}; pass whole tokens, or a share strictly between 0 and 1."
                )
            reserve = math.ceil(share_of(window, reserve))
        vars(self).update(
            window=window,
            reserve=check_int("reserve", reserve),
            margin=check_int("margin", margin),
            effective=check_number("effective", effective, least=0, most=1),
            tokenizer=as_tokenizer(tokenizer),
        )
        if self.limit < 1:
            raise InvalidInputError(
                f"A reserve of {reserve:,} and a margin of {margin:,} leave nothing of a usable window of "
                f"{self.limit + reserve + margin:,}; lower them, or raise window or effective."
            )

    @property
    def limit(self) -> int:
        """The most tokens that a prompt may have."""
        return math.floor(share_of(self.window, self.effective)) - self.reserve - self.margin

    def _repr_html_(self) -> str:
        from budget_plugins.core.display import budget_html

        return budget_html(self)

    @classmethod
    def for_model(
        cls,
        model: Any,
        *,
        reserve: int | float,
        window: int | None = None,
        margin: int = 0,
        effective: float = 1.0,
        tokenizer: TokenizerLike = None,
        safety_factor: float | None = None,
    ) -> "Budget":
        """The budget of a model, given by name or as a chat model of either framework.

        `window` and `tokenizer` override what is found. A model with no public tokenizer is counted in
        cl100k_base times `safety_factor` (1.3 by default), and its reports say so.
        """
        if "fallbacks" in getattr(type(model), "model_fields", ()):  # any of them may get the prompt
            settings: dict[str, Any] = {"window": window, "margin": margin, "effective": effective}
            settings |= {"reserve": reserve, "tokenizer": tokenizer, "safety_factor": safety_factor}
            budgets = [cls.for_model(each, **settings) for each in (model.runnable, *model.fallbacks)]
            return min(budgets, key=lambda budget: budget.limit / budget.tokenizer.safety_factor)
        name = name_of(model)
        if window is None and (window := window_of(model)) is None:
            raise UnknownModelError(
                f"The context window of {name or type(model).__name__!r} is not known; "
                "pass window= with its size in tokens."
            )
        tokenizer = local_tokenizer_of(model) if tokenizer is None else tokenizer
        if tokenizer is None and name and (name.startswith("hf:") or encoding_of(name)):
            tokenizer = name
        if tokenizer is None:
            tokenizer = DEFAULT_TOKENIZER
            safety_factor = ESTIMATE_SAFETY_FACTOR if safety_factor is None else safety_factor
        if safety_factor is not None:
            tokenizer = Tokenizer(as_tokenizer(tokenizer), safety_factor=safety_factor)
        return cls(window, reserve=reserve, margin=margin, effective=effective, tokenizer=tokenizer)


def check_budget(budget: object) -> Budget:
    if not isinstance(budget, Budget):
        raise InvalidInputError(f"budget is {budget!r}; pass a Budget, such as Budget(8192, reserve=1024).")
    return budget
