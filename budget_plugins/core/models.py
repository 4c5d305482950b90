"""What can be learned about a model from its name, or from either framework's object."""

from typing import Any

from budget_plugins.core.encodings import OFFLINE_ENCODINGS

_NO_LIMIT = 10**9  # transformers writes "unknown" as a huge number


def encoding_of(name: str) -> str | None:
    """The tiktoken encoding of an OpenAI model."""
    from tiktoken.model import encoding_name_for_model

    try:
        encoding = encoding_name_for_model(name.removeprefix("openai:").removeprefix("openai/"))
    except KeyError:
        listed = listing_of(name)
        # tiktoken's list lags behind OpenAI's; every model that it has added since gpt-4o uses o200k_base.
        is_newer = listed is not None and listed.id.startswith("gpt-")
        return "o200k_base" if is_newer else None
    ordinary = encoding.replace("_harmony", "_base")  # they differ only in special tokens
    return ordinary if ordinary in OFFLINE_ENCODINGS else encoding


def listing_of(name: str) -> Any:
    """The entry in genai-prices' bundled data for `model`, `provider:model` or `provider/model`."""
    from genai_prices.data_snapshot import get_snapshot

    attempts: list[tuple[str, str | None]] = [(name, None)]
    for mark in ":/":
        if mark in name:
            provider, model = name.split(mark, 1)
            attempts.insert(0, (model, provider))
    for model, provider_id in attempts:
        try:
            return get_snapshot().find_provider_model(model, None, provider_id, None)[1]
        except LookupError:
            continue
    return None


def _unwrapped(model: Any) -> Any:
    """The model inside LangChain's bindings, such as the result of `bind_tools`."""
    while "bound" in getattr(type(model), "model_fields", ()):
        model = model.bound
    return model


def _bound_name(model: Any) -> Any:
    """The model that `bind(model=...)` puts in place of the object's own."""
    return model.kwargs.get("model") if _unwrapped(model) is not model else None


def name_of(model: Any) -> str | None:
    if isinstance(model, str):
        return model
    if isinstance(chosen := _bound_name(model), str):
        return chosen
    model = _unwrapped(model)
    names = [getattr(model, attribute, None) for attribute in ("model_name", "model", "model_id")]
    names.append(getattr(getattr(model, "metadata", None), "model_name", None))
    return next((name for name in names if isinstance(name, str) and name not in ("", "unknown")), None)


def local_tokenizer_of(model: Any) -> Any:
    """The Hugging Face tokenizer that a locally running model already holds, if any."""
    model = _unwrapped(model)
    pipeline = getattr(getattr(model, "llm", model), "pipeline", None)
    held = (
        getattr(model, "tokenizer", None),
        getattr(model, "_tokenizer", None),
        getattr(pipeline, "tokenizer", None),
    )
    return next((tokenizer for tokenizer in held if hasattr(tokenizer, "backend_tokenizer")), None)


def window_of(model: Any) -> int | None:
    """The object's own figure if it has one, else the listed one."""
    model = _bound_name(model) or _unwrapped(model)
    profile = getattr(model, "profile", None)
    stated = (
        getattr(model, "num_ctx", None),  # Ollama serves less than the model could take
        profile.get("max_input_tokens") if isinstance(profile, dict) else None,
        getattr(getattr(model, "metadata", None), "context_window", None),
        getattr(local_tokenizer_of(model), "model_max_length", None),
    )
    if window := next((size for size in stated if isinstance(size, int) and 0 < size < _NO_LIMIT), None):
        return window
    name = name_of(model)
    listed = listing_of(name) if name else None
    return listed.context_window if listed else None
