"""No module imports itself through others, not even inside a function or only for type checking."""

import ast
import graphlib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "budget_plugins"


def imports_by_module(package):
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in package.rglob("*.py")
    }
    imports = {module: set() for module in files}
    for module, path in files.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imports[module].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                for alias in node.names:
                    submodule = f"{node.module}.{alias.name}"
                    imports[module].add(submodule if submodule in files else node.module)
    return imports


def test_there_is_no_import_circle():
    graphlib.TopologicalSorter(imports_by_module(PACKAGE)).prepare()  # the error names the circle


def test_a_circle_through_a_function_is_found(tmp_path):
    (package := tmp_path / "shop").mkdir()
    (package / "till.py").write_text("from shop.receipt import Receipt")
    (package / "receipt.py").write_text("def total():\n    from shop import till")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports_by_module(package)).prepare()
