"""The docs' code runs, every option and public name is documented, and each layer imports only from those above it."""

import ast
import inspect
import re
import shlex
import sys
from functools import cached_property
from pathlib import Path
from types import ModuleType

import pytest

import regmodel
from regmodel import HolisticRegressor, backends, constraints, datasets, errors, kit, losses, plots, progress, testing
from regmodel.registry import RULES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = [
    {"errors", "registry", "plugin_files", "compiling", "files", "parallel", "progress", "deadline", "context"}
    | {"crews", "effort", "ranges", "wording"},
    *({name} for name in ("numerics", "families", "design", "inference", "model")),
    {"constraints", "factory", "losses"},
    *({name} for name in ("backends", "search", "options", "solving", "report", "results", "selection", "diagnostics")),
    {"estimators", "subset", "full", "kit"},
    {"effects", "scorecards", "plots", "datasets", "testing", "bench"},
    {"cli", "__init__", "__main__"},
]


def blocks(page):
    return re.findall(
        r"^```(python|console|toml|text)([^\n]*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M
    )


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path, monkeypatch, command, capfd):
    """Blocks run in order in one folder. In a console block, each line that is not a command must be printed.

    So must each line of a text block, by the Python block before it.
    """
    monkeypatch.chdir(tmp_path)
    module = ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    for language, title, text in blocks(page):
        if title:
            Path(title.split('"')[1]).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), module.__dict__)
            out, err = capfd.readouterr()
        for line in text.replace("\\\n", " ").splitlines() if language in ("console", "text") else ():
            if line.startswith("$ regmodel"):
                code, out, err = command(*shlex.split(line, comments=True)[2:])
                assert code == 0, err
            elif line.strip() != "...":
                assert " ".join(line.split()) in " ".join((out + err).split())


def test_the_reference_names_every_option_flag_and_rule(command):
    options, rules = ((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("options.md", "rules.md"))
    assert not [name for name in HolisticRegressor().get_params() if f"`{name}`" not in options]
    everything = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for name in ("fit", "subset", "effect", "scorecard", "predict", "evaluate", "bench"):
        assert not [
            flag
            for flag in re.findall(r"^  (?:-\w, )?(--[\w-]+)", command(name, "--help")[1], re.M)
            if flag not in everything
        ]
    assert set(RULES.names()) == set(constraints.__all__) - {"Candidate", "Constraint", "Variables", "Violation"}
    assert not [name for name in RULES.names() if f"`{name}(" not in rules]


def public_objects():
    modules = (regmodel, backends, constraints, kit, losses, plots, testing)
    found = [getattr(module, name) for module in modules for name in module.__all__]
    found += [
        item for item in vars(datasets).values() if inspect.isfunction(item) and inspect.getmodule(item) is datasets
    ]
    found += [item for item in vars(errors).values() if inspect.isclass(item) and issubclass(item, Exception)]
    return [*filter(callable, found), progress.quiet]


def public_methods(cls):
    """Each name with the functions that define it, from the class up through its bases in regmodel."""
    found = {}
    for base in cls.__mro__:
        for name, item in vars(base).items():
            item = item.fget if isinstance(item, property) else item.func if isinstance(item, cached_property) else item
            item = getattr(item, "__func__", item)
            if inspect.isfunction(item) and item.__module__.startswith("regmodel") and not name.startswith("_"):
                found.setdefault(name, []).append(item)
    return found


def test_each_public_name_has_a_docstring_that_fits_its_signature():
    faults = []
    for public in public_objects():
        methods = public_methods(public) if inspect.isclass(public) else {}
        for item, *overridden in [[public], *methods.values()]:
            text = next((inspect.cleandoc(owner.__doc__) for owner in (item, *overridden) if owner.__doc__), "")
            if not text or text.startswith(f"{item.__name__}("):  # a dataclass makes up one of that form
                faults.append(f"{item.__qualname__} has no docstring")
            elif section := re.search(r"^Parameters\n-+\n(.*?)(?=^\w+\n-+$|\Z)", text, re.S | re.M):
                documented = ", ".join(re.findall(r"^(\S.*?)(?: :.*)?$", section[1], re.M))
                actual = ", ".join(name for name in inspect.signature(item).parameters if name != "self")
                if documented != actual:
                    faults.append(f"{item.__qualname__} documents ({documented}), and takes ({actual})")
    assert not faults


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert not [link for link in links if not (page.parent / link).exists()]


def test_each_layer_imports_only_from_those_above_it_even_for_annotations():
    depth = {name: place for place, names in enumerate(LAYERS) for name in names}
    for path in (ROOT / "regmodel").rglob("*.py"):
        own = path.relative_to(ROOT / "regmodel").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("regmodel."):
                assert depth[node.module.split(".")[1]] <= depth[own], f"{path.name} imports {node.module}"


@pytest.mark.parametrize("application", ["effects", "scorecards"])
def test_an_application_imports_only_what_a_stranger_could(application):
    public = {module.__name__: module.__all__ for module in (regmodel, constraints, kit)}
    paths = list((ROOT / "regmodel" / application).glob("*.py"))
    assert paths
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("regmodel") for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and re.match(rf"regmodel(?!\.{application})", node.module):
                assert {alias.name for alias in node.names} <= set(public.get(node.module, ())), path.name
