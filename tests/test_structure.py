"""The rules that keep the source easy to find one's way in. import-linter holds the layers."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

import chainfield
from chainfield.cli.train import command
from chainfield.models.kinds import FEATURE_SOURCES, HEADS, KINDS
from chainfield.models.options import Options

PACKAGE = Path(chainfield.__file__).parent


def test_no_folder_is_crowded():
    sizes = {folder.parent.name: len(list(folder.parent.glob("*.py"))) for folder in PACKAGE.rglob("__init__.py")}
    assert sizes["chainfield"] <= 8
    assert {name: size for name, size in sizes.items() if size > 18 and name != "formats"} == {}


def test_every_public_function_and_class_has_a_docstring():
    missing = [
        f"{file.relative_to(PACKAGE)}: {node.name}"
        for file in PACKAGE.rglob("*.py")
        for node in ast.parse(file.read_text("utf-8")).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name[0] != "_" and not ast.get_docstring(node)
    ]
    assert missing == []


def test_train_has_a_described_keyword_for_each_option_of_the_command():
    keywords = inspect.signature(chainfield.train).parameters
    defaults = Options().as_keywords()
    assert {name: keywords[name].default for name in defaults} == defaults
    assert {option.name for option in command.params} - keywords.keys() == {"files", "output", "quiet"}
    assert [name for name in keywords if f"    {name}: " not in chainfield.train.__doc__] == []


def test_the_tables_name_real_code_and_real_options():
    pytest.importorskip("transformers")
    for kind in KINDS.values():
        assert callable(resolve_name(kind.fit)) and callable(resolve_name(kind.restore))
        assert kind.options <= Options().as_keywords().keys()
    for table in (HEADS, FEATURE_SOURCES):
        assert [resolve_name(place).stored_as for place in table.values()] == list(table)


def test_opening_a_model_imports_no_code_to_train_or_score_it(repository):
    model = repository / "tests/fixtures/format1-words.model"
    program = f"import sys, chainfield.jobs.tag; chainfield.load({str(model)!r}); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "chainfield.models.linear.model" in modules
    unneeded = ("optimize", "linear.objective", "models.options", "models.rules", "metrics")
    assert not modules & {"sklearn", "jinja2", *(f"chainfield.{name}" for name in unneeded)}
