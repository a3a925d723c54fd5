import ast
import doctest
import inspect
import re
import subprocess
import sys
import tomllib
from operator import attrgetter
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import analysis_lib as al

ROOT = Path(__file__).parents[1]
LAYERS = [
    "utils",
    "preprocessing",
    "io",
    "datasets",
    "mixture",
    "model_selection",
    "gating",
    "clustering",
    "experiment",
    "differential",
    "plotting",
    "report",
    "pipeline",
]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_go_one_way(layer):
    for path in (ROOT / "analysis_lib" / layer).rglob("*.py"):
        package = path.relative_to(ROOT).parts[:-1]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                base = package[: len(package) + 1 - node.level] if node.level else ()
                target = (*base, *(node.module or "").split("."))
                if target[0] == "analysis_lib":
                    assert target[1] in LAYERS[: LAYERS.index(layer) + 1], path
            elif isinstance(node, ast.Import) and layer != "pipeline":
                assert not node.names[0].name.startswith("analysis_lib"), path


def test_the_command_starts_without_heavy_imports():
    code = "import sys, analysis_lib.pipeline.cli; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_has_a_docstring():
    docs = {name: getattr(al, name).__doc__ or f"{name}(" for name in al.__all__}
    assert [name for name, doc in docs.items() if doc.startswith(f"{name}(")] == []


def public_calls():
    methods = """Mixture Transform Transform.apply Transform.invert Grouping.cut Power.rows_needed
        Summary.load Table.column Experiment.assess Experiment.pooled Shares.compare""".split()  # noqa: SIM905
    for owner in (al.Mixture, al.Model):
        own = (name for name in vars(owner) if name[0] != "_" and callable(getattr(owner, name)))
        methods += [f"{owner.__name__}.{name}" for name in own]
    return [name for name in al.__all__ if name.islower()] + methods


@pytest.mark.parametrize("name", public_calls())
def test_a_public_call_describes_every_argument_and_its_example_runs(name):
    call = attrgetter(name)(al)
    text = inspect.getdoc(call)
    headings = re.findall(r"(?m)^\S[^:\n]*", text.partition("Parameters\n---")[2].split("\n\n")[0])
    described = set(re.findall(r"\w+", " ".join(headings)))
    arguments = inspect.signature(call).parameters.values()
    assert {own.name for own in arguments if own.kind != own.VAR_KEYWORD} - {"self"} <= described
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried > 1 and not failed


def test_the_docs_name_every_public_call_and_setting():
    from analysis_lib.pipeline.settings import Settings

    for page, names in (("api.md", al.__all__), ("settings.md", Settings.model_fields)):
        text = (ROOT / "docs" / page).read_text()
        assert [name for name in names if not re.search(rf"`{name}\b", text)] == []


def test_seaborn_requirement_excludes_release_with_empty_histograms():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    requirements = map(Requirement, project["project"]["dependencies"])
    (specifier,) = (item.specifier for item in requirements if item.name == "seaborn")
    assert "0.13.1" not in specifier
    assert "0.13.2" in specifier
