"""Describes the Python interface: the public names of `provingfleet.api`, and every `__all__`."""

import ast
import importlib
import inspect
from enum import Enum
from pathlib import Path

from pydantic import BaseModel

import provingfleet


def names():
    """Each as `module:name`."""
    root = Path(provingfleet.__file__).parent
    for path in sorted(root.rglob("*.py")):
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        module = module.removesuffix(".__init__")
        defined = list(_defined(ast.parse(path.read_text())))
        if "__all__" in defined:
            defined = importlib.import_module(module).__all__
        elif not module.startswith("provingfleet.api"):
            continue
        yield from (f"{module}:{name}" for name in defined if not name.startswith("_"))


def _defined(tree):
    for node in tree.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                yield from (each.id for each in ast.walk(target) if isinstance(each, ast.Name))


def describe(name):
    """The parameters of a name, under "", and of its public members. A plain value has None."""
    module, _, attribute = name.partition(":")
    value = getattr(importlib.import_module(module), attribute)
    if not inspect.isclass(value):
        return {"": _parameters(value)}
    if issubclass(value, Enum):
        found = {each.name: f"= {each.value}" for each in value}
    elif issubclass(value, BaseModel):
        fields = value.model_fields.items()
        found = {"": " ".join(["*", *(n + "=" * (not f.is_required()) for n, f in fields)])}
    else:
        found = {"": _parameters(value.__init__)}
    for base in value.__mro__:
        if base.__module__.startswith("provingfleet"):
            for member in vars(base):
                if not member.startswith(("_", "model_")) and member not in found:
                    found[member] = _parameters(getattr(value, member, None))
    # A dataclass's fields are described by its constructor.
    fields = getattr(value, "__dataclass_fields__", ())
    return {member: said for member, said in found.items() if member not in fields}


def _parameters(function):
    """Such as `a b= * c= **d`, where `=` marks a default."""
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return None
    words = ["async"] * inspect.iscoroutinefunction(function)
    for each in inspect.signature(function).parameters.values():
        if each.kind == each.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        if each.name != "self":
            words.append(stars + each.name + "=" * (each.default is not each.empty))
    return " ".join(words)
