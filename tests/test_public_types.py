"""A user can name every type that a public call takes or returns, and so can a lab."""

import ast
import inspect
import re
import sys
from pathlib import Path

import pytest

from tools import public

EXPORTS = list(public.exported())
EXAMPLE = Path(__file__).parents[1] / "examples" / "plugin"


def annotations(member):
    """Yield each annotation of a function or a class, as text, with the module that it is from."""
    if not inspect.isclass(member):
        function = getattr(member, "fget", None) or getattr(member, "func", None) or member
        function = inspect.unwrap(function)
        for annotation in getattr(function, "__annotations__", {}).values():
            yield str(annotation), sys.modules[function.__module__]
        return
    for owner in filter(public.is_ours, member.__mro__):
        for name, annotation in inspect.get_annotations(owner).items():
            if not name.startswith("_"):
                yield str(annotation), sys.modules[owner.__module__]
    documented = "Parameters\n" in (
        inspect.getdoc(member) or ""
    )  # a result is never built by users
    for method in [member.__init__] * documented + [value for _, value in public.members(member)]:
        yield from annotations(method)


@pytest.mark.parametrize("module", public.modules())
def test_every_type_in_a_public_signature_is_exported(module):
    exported = {member for _, _, member in EXPORTS if inspect.isclass(member)}
    hidden = set()
    for owner, name, member in EXPORTS:
        for text, home in annotations(member) if owner == module and public.is_ours(member) else ():
            for path, _, word in (found.rpartition(".") for found in re.findall(r"[\w.]+", text)):
                used = getattr(sys.modules.get(path) or getattr(home, path, home), word, None)
                if inspect.isclass(used) and public.is_ours(used) and used not in exported:
                    hidden.add(f"{name}: {used.__module__}.{used.__name__}")
    assert sorted(hidden) == []


def names_used(path):
    """Yield the full name of whatever a file takes from the workbench."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    imported = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            imported |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
        elif isinstance(node, ast.Import):
            imported |= {a.asname or a.name: a.name for a in node.names}
    used = [
        f"{imported[node.value.id]}.{node.attr}"
        for node in nodes
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in imported
    ]
    yield from (name for name in [*imported.values(), *used] if name.startswith("workbench."))


def is_public(name):
    exported = {f"{module}.{export}" for module, export, _ in EXPORTS}
    parent = name.rpartition(".")[0]
    in_a_class = parent in exported and parent not in public.modules()
    return name in exported or name in public.modules() or in_a_class


@pytest.mark.parametrize("topic", [*public.TOPICS, "pld"])
def test_labs_use_only_what_a_topic_exports(topic):
    # import-linter sees modules, and would miss `sprt.problem.Problem` or a name outside `__all__`.
    used = {
        name
        for path in (public.PACKAGE / "builtin_labs").rglob("*.py")
        for name in names_used(path)
        if name.startswith(f"workbench.{topic}.")
    }
    assert sorted(name for name in used if not is_public(name)) == []


def test_the_example_plugin_imports_only_public_names():
    used = {name for path in EXAMPLE.rglob("*.py") for name in names_used(path)}
    assert used and sorted(name for name in used if not is_public(name)) == []
