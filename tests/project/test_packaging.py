import ast
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from commands import Running
from packaging.requirements import Requirement
from tiny import HU, clip

ROOT = Path(__file__).parents[2]
PACKAGES = [
    *("cli", "review", "flows", "report", "tasks", "exports", "scoring", "measures"),
    *("store", "media", "vision", "configs"),
]
TASKS = ["runs", "scheduling", "pipeline", "stages"]
LAYERS = [
    *("__main__", "", "cli", "api", "batches", "result_datasets", "tables", "arguments"),
    *PACKAGES[1:4],
    *(f"tasks.{name}" for name in TASKS),
    *PACKAGES[4:],
    *("urls", "numba_cache", "environment", "errors"),
]
"""Each may import only those after it. "" is the package itself."""


def shipped_files():
    files = [*ROOT.glob("*.py"), *(f for package in PACKAGES for f in (ROOT / package).rglob("*"))]
    return {f.relative_to(ROOT) for f in files if f.is_file() and "__pycache__" not in f.parts}


def nodes_that_run(node):
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from nodes_that_run(child)


@pytest.fixture(scope="module")
def imports():
    """By module: those of motionmask that it imports, in functions too; and the libraries."""
    files = {
        ".".join(part for part in file.with_suffix("").parts if part != "__init__"): file
        for file in shipped_files()
        if file.suffix == ".py"
    }
    own, libraries = {name: set() for name in files}, {name: set() for name in files}
    for name, file in files.items():
        for node in nodes_that_run(ast.parse((ROOT / file).read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = [*file.parts[: -node.level], *filter(None, [node.module])]
                for whole in (".".join([*base, alias.name]) for alias in node.names):
                    own[name].add(whole if whole in files else ".".join(base))
            elif isinstance(node, ast.Import | ast.ImportFrom):
                named = [node.module] if hasattr(node, "module") else [a.name for a in node.names]
                libraries[name].update(each.partition(".")[0] for each in named)
    return own, libraries


def layer_of(module):
    return next(i for i, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}."))


def test_imports_run_down_the_manuals_table(imports):
    manual = (ROOT / "docs/architecture.md").read_text("utf-8")
    table = manual.partition("## Layout")[2].partition("\n## ")[0]
    folders = [each for each in re.findall(r"`(\w+)/`", table) if each in PACKAGES + TASKS]
    assert list(dict.fromkeys(folders)) == [*PACKAGES[:5], *TASKS, *PACKAGES[5:]]

    pairs = [(name, other) for name, others in imports[0].items() for other in others]
    assert [pair for pair in pairs if layer_of(pair[0]) > layer_of(pair[1])] == []
    planning = (other for name, other in pairs if name.startswith("tasks.scheduling"))
    assert [other for other in planning if other.startswith("tasks.stages")] == []


def test_no_modules_import_each_other(imports):
    assert len(list(TopologicalSorter(imports[0]).static_order())) == len(imports[0])


def test_only_flows_import_prefect_and_vision_touches_no_file(imports):
    for name, libraries in imports[1].items():
        forbidden = {"unittest"} if name.startswith("flows") else {"unittest", "prefect"}
        if name.startswith("vision"):
            forbidden |= {"zarr", "dask", "distributed", "pathlib", "os", "shutil", "av", "obstore"}
        assert not libraries & forbidden, name


@pytest.mark.slow
def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(command, prefect_url, tmp_path):
    for file in [*shipped_files(), "pyproject.toml", "README.md"]:
        Path("any name", file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, Path("any name", file))
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        ".",
        "any name",
    ]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        assert {f"motionmask/{file.as_posix()}" for file in shipped_files()} <= {*wheel.namelist()}
        wheel.extractall("site")

    program = "import motionmask.cli.app as app; print(app.__file__); app.main()"
    argv = [sys.executable, "-c", program, "segment", clip(length=3), "--workers", "1", *HU]
    environment = {"PYTHONPATH": str(tmp_path / "site"), "PREFECT_API_URL": prefect_url}
    with Running(argv, environment) as run:
        assert run.finish().out.startswith(str(tmp_path / "site"))
    assert len(list(Path("motionmask-out/masks/clip").iterdir())) == 3


def test_the_storage_library_cannot_be_one_that_deletes_the_wrong_objects():
    """obstore 0.9.0 does, under a prefix."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    [obstore] = [
        each for each in map(Requirement, project["dependencies"]) if each.name == "obstore"
    ]
    assert "0.9.0" not in obstore.specifier
