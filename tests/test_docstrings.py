"""Every public name, argument and returned type is documented, and those types can be imported."""

import dataclasses
import importlib
import inspect
import re
import typing

from tests.test_public_api import MODULES, is_ours

PUBLIC = {
    f"{suffix}.{name}"[1:]: getattr(module, name)
    for suffix in MODULES
    for module in [importlib.import_module(f"budget_plugins{suffix}")]
    for name in module.__all__
}
CLASSES = {name: thing for name, thing in PUBLIC.items() if inspect.isclass(thing)}


def own_docstring(thing):
    """Not an inherited one, nor the signature that dataclasses and named tuples put in its place."""
    text = thing.__doc__ or ""
    return "" if text.startswith(f"{getattr(thing, '__name__', '')}(") else text


def explains(thing, owner=None):
    """Its docstring and its bases', and those that they refer to, as in "Takes `Splitter`'s settings"."""
    things, texts = [thing], []
    for each in things:  # it grows
        texts += map(own_docstring, filter(is_ours, each.__mro__) if inspect.isclass(each) else [each])
        for name in re.findall(
            r"(?:[Tt]akes|settings of|are|as|^)\s*`(\w+)`", "\n".join(texts), re.MULTILINE
        ):
            referred = [cls for cls in CLASSES.values() if cls.__name__ == name]
            if inspect.isroutine(function := getattr(owner or inspect.getmodule(thing), name, None)):
                referred.append(function)
            things += [other for other in referred if other not in things]
    return "\n".join(texts)


def arguments(thing):
    if fields := getattr(thing, "model_fields", None):
        theirs = [base for base in thing.__mro__ if not is_ours(base)]
        return [
            name for name in fields if not any(name in getattr(base, "model_fields", ()) for base in theirs)
        ]
    if inspect.isclass(thing) and not (is_ours(thing.__init__) or hasattr(thing, "_fields")):
        return []
    parameters = inspect.signature(thing).parameters.values()
    named = (p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
    return [name for name in named if name not in ("self", "cls") and not name.startswith("_")]


def methods(cls):
    """The public methods that we define, apart from those whose meaning a framework's base class gives."""
    theirs = [base for base in cls.__mro__ if not is_ours(base)]
    for name in dir(cls):
        if not name.startswith("_") and not any(hasattr(base, name) for base in theirs):
            member = inspect.getattr_static(cls, name)
            member = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if inspect.isfunction(member) and is_ours(member):
                yield member


def our_types(annotation):
    if inspect.isclass(annotation) and is_ours(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from our_types(argument)


def returned_types(thing):
    """What a function returns, or what the fields of a result hold."""
    if not inspect.isclass(thing):
        return our_types(thing.__annotations__.get("return"))
    is_result = hasattr(thing, "_fields") or (
        dataclasses.is_dataclass(thing) and thing.__dataclass_params__.frozen
    )
    hints = typing.get_type_hints(thing) if is_result else {}
    return (cls for name, hint in hints.items() if not name.startswith("_") for cls in our_types(hint))


def gaps_of(thing, owner=None):
    where = f"{thing.__module__}.{thing.__qualname__}"
    if not own_docstring(thing):
        yield f"{where} has no docstring"
        return
    text = explains(thing, owner)
    if missing := [
        name for name in arguments(thing) if not re.search(rf"`{name}[`=]|^\s*{name}:", text, re.M)
    ]:
        yield f"{where} does not explain {', '.join(missing)}"
    for cls in returned_types(thing):
        if cls not in CLASSES.values():
            yield f"{where} returns {cls.__name__}, which no package exports"


def gaps():
    found = set()
    for thing in PUBLIC.values():
        if inspect.isclass(thing) or inspect.isfunction(thing):
            found.update(gaps_of(thing))
    for cls in CLASSES.values():
        for method in methods(cls):
            found.update(gaps_of(method, cls))
    return sorted(found)


def test_the_public_names_have_no_gaps():
    assert gaps() == []


def test_an_unexplained_argument_and_a_hidden_type_are_gaps():
    from budget_plugins.core.calls import Call

    def ask(model, prompt) -> list[Call]:
        """Asks `model`."""

    faults = [gap.partition("ask ")[2] for gap in gaps_of(ask)]
    assert faults == ["does not explain prompt", "returns Call, which no package exports"]


if __name__ == "__main__":
    print("\n".join(gaps()))
