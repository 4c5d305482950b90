"""What each family of hosted models charges for a request. docs/budgets.md gives each figure's source."""

from dataclasses import dataclass, replace
from typing import Literal

from budget_plugins.core.model_names import Series, Version, release_of


@dataclass(frozen=True)
class Family:
    """How a provider turns a request into tokens. Fixed costs are in the provider's own tokens.

    Attributes:
        name: For reports.
        text_factor: Its tokens for one of cl100k_base, on the high side, where its tokenizer is not public.
        per_request, per_message, per_answer: Framing; `per_answer` is what an assistant's message adds.
        tools_overhead: What the provider adds to the system prompt when there are tools.
        tool_format: Whether a schema is shown as OpenAI's function signature or as JSON.
        per_call, per_argument: The framing of a tool call with its result, and of each of its arguments.
        signature_rate: Tokens for each character of a signature or of encrypted reasoning.
        signature_envelope: The characters of each that hold no reasoning.
        keeps_reasoning: Whether reasoning is still charged once its turn is over.
        binds_thinking: Whether it refuses a thinking block once anything before that block has changed.
        media: Whose prices apply to images and PDFs; with None, each costs `Tokenizer.block_tokens`.
        ctok_version: The vocabulary by which ctok reconstructs its counts.
        exact_framing: Whether recorded requests of plain messages match this framing to the token.
    """

    name: str
    text_factor: float = 1.3
    per_request: int = 3
    per_message: int = 4
    per_answer: int = 0
    tools_overhead: int = 12
    tool_format: Literal["signature", "json"] = "json"
    per_call: int = 0
    per_argument: int = 0
    signature_rate: float = 0.0
    signature_envelope: int = 0
    keeps_reasoning: bool = False
    binds_thinking: bool = False
    media: Literal["tiles", "patches", "claude", "claude_large", "gemini_2", "gemini_3"] | None = None
    ctok_version: str | None = None
    exact_framing: bool = False


_GPT_4 = Family("GPT-4", tool_format="signature", per_call=4, media="tiles", exact_framing=True)
_GPT_5 = replace(
    _GPT_4,
    name="GPT-5",
    per_answer=2,
    tools_overhead=100,
    per_call=12,
    signature_rate=0.18,
    signature_envelope=700,
    media="patches",
    exact_framing=False,
)
_CLAUDE_3 = Family(
    "Claude 3 to 4.1",
    per_request=34,
    per_message=3,
    tools_overhead=350,
    per_call=46,
    per_argument=14,
    signature_rate=0.2,
    signature_envelope=200,
    media="claude",
    ctok_version="3.0",
)
_CLAUDE_4_5 = replace(_CLAUDE_3, name="Claude 4.5 and 4.6", tools_overhead=590, keeps_reasoning=True)
_CLAUDE_4_7 = replace(
    _CLAUDE_4_5,
    name="Claude 4.7",
    text_factor=1.8,
    per_message=6,
    tools_overhead=810,
    per_call=60,
    per_argument=20,
    signature_rate=0.28,
    media="claude_large",
    ctok_version="4.7",
)
_CLAUDE_4_8 = replace(_CLAUDE_4_7, name="Claude 4.8 and 5", tools_overhead=480)
_GEMINI_2 = Family(
    "Gemini 2",
    per_request=0,
    per_message=2,
    tools_overhead=0,
    per_call=10,
    signature_rate=0.12,
    media="gemini_2",
)
_GEMINI_3 = replace(_GEMINI_2, name="Gemini 3", signature_rate=0.22, media="gemini_3")

# Each row holds from its version until the next row's, and the last one for every later model.
_TABLE: dict[Series, dict[Version, Family]] = {
    "gpt": {
        (0, 0): _GPT_4,
        (5, 0): _GPT_5,
        (5, 6): replace(_GPT_5, name="GPT-5.6 and later", keeps_reasoning=True),
    },
    "claude": {
        (0, 0): _CLAUDE_3,
        (4, 5): _CLAUDE_4_5,
        (4, 7): _CLAUDE_4_7,
        (4, 8): _CLAUDE_4_8,
        (5, 1): replace(_CLAUDE_4_8, name="Claude 5.1 and later", binds_thinking=True),
    },
    "gemini": {(0, 0): _GEMINI_2, (3, 0): _GEMINI_3},
}

# A model of any other maker. Nothing is known of it, so everything that is sent is charged.
OTHER = Family(
    "an unlisted model", tools_overhead=400, per_call=16, signature_rate=0.25, keeps_reasoning=True
)


def family_of(name: str) -> Family:
    """The row of a hosted model's name."""
    release = release_of(name)
    if release is None:
        return OTHER
    rows = _TABLE[release.series]
    return rows[max(version for version in rows if version <= release.version)]
