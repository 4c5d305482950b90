"""How much context LlamaIndex's default synthesizer takes in one model call."""

from collections.abc import Callable, Iterator
from typing import Any

from llama_index.core.prompts import BasePromptTemplate, PromptTemplate, SelectorPromptTemplate
from llama_index.core.prompts.default_prompt_selectors import (
    DEFAULT_REFINE_PROMPT_SEL,
    DEFAULT_TEXT_QA_PROMPT_SEL,
)
from llama_index.core.response_synthesizers.refine import DEFAULT_RESPONSE_PADDING_SIZE
from llama_index.core.utils import get_tokenizer

from budget_plugins.core.budget import Budget
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.selection.bounded import Limit, limit_for_context

_CONTEXT = "\0context\0"


def context_limit(
    budget: Budget, query: str, text_qa_template: Any, refine_template: Any, system_prompt: str
) -> Limit:
    """It sets aside the larger of its two templates, and padding, all counted with its own tokenizer."""
    encode: Callable[[str], list[Any]] = get_tokenizer()
    templates = (text_qa_template or DEFAULT_TEXT_QA_PROMPT_SEL, refine_template or DEFAULT_REFINE_PROMPT_SEL)
    prompts = [
        _filled(variant, query, system_prompt) for template in templates for variant in _variants(template)
    ]
    return limit_for_context(
        budget, prompts, _CONTEXT, DEFAULT_RESPONSE_PADDING_SIZE, lambda text: len(encode(text))
    )


def _variants(template: Any) -> Iterator[BasePromptTemplate]:
    """A selector has one template for chat models and one for the others; either may be used."""
    if isinstance(template, SelectorPromptTemplate):
        yield from (template.default_template, *(variant for _, variant in template.conditionals or ()))
    elif isinstance(template, BasePromptTemplate | str):
        yield PromptTemplate(template) if isinstance(template, str) else template
    else:
        raise InvalidInputError(
            f"A template is of type {type(template).__name__}; pass a PromptTemplate or a str."
        )


def _filled(template: BasePromptTemplate, query: str, system_prompt: str) -> list[dict[str, str]]:
    mapped = (template.template_var_mappings or {}).values()
    values = {
        name: "" for name in template.template_vars if name not in template.kwargs and name not in mapped
    }
    values |= {"query_str": query, "context_str": _CONTEXT, "context_msg": _CONTEXT, "existing_answer": ""}
    messages = [
        {"role": m.role.value, "content": m.content or ""} for m in template.format_messages(None, **values)
    ]
    return [{"role": "system", "content": system_prompt}, *messages] if system_prompt else messages
